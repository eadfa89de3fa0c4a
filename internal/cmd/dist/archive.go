package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"time"
)

// tarball puts the files, owned by root, under the folder top.
func tarball(top string, files []file, date time.Time) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range files {
		header := tar.Header{Name: top + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: date, Uname: "root", Gname: "root"}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return gzipped(packed.Bytes(), gzip.DefaultCompression), err
}

func gzipped(data []byte, level int) []byte {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, level) // The levels are constants.
	_, _ = zipper.Write(data)                        // Memory takes every write.
	_ = zipper.Close()
	return packed.Bytes()
}
