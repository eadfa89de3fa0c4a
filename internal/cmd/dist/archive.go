package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"time"
)

// tarball puts the files, owned by root, under the folder top. dpkg needs an
// entry for each folder before what it holds.
func tarball(top string, files []file, date time.Time) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	var errs []error
	add := func(header tar.Header, data []byte) {
		header.ModTime, header.Size, header.Uname, header.Gname, header.Format = date, int64(len(data)), "root", "root", tar.FormatGNU
		errs = append(errs, archive.WriteHeader(&header))
		_, err := archive.Write(data)
		errs = append(errs, err)
	}
	folders := map[string]bool{}
	for _, f := range files {
		name, folder := top+"/"+f.name, ""
		for part := range strings.SplitAfterSeq(name, "/") {
			if folder += part; folder != name && !folders[folder] {
				folders[folder] = true
				add(tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755}, nil)
			}
		}
		add(tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(f.mode)}, f.data)
	}
	err := errors.Join(errors.Join(errs...), archive.Close(), zipper.Close())
	return packed.Bytes(), err
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // The level is valid.
	_, _ = zipper.Write(data)                                       // Memory takes every write.
	_ = zipper.Close()
	return packed.Bytes()
}
