package h2

import (
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// replyDecoder decompresses a connection's header blocks.
//
// nginx adds fields to the table with each reply and never refers to them, and decoding that costs
// a sixth of a request. So a block that needs no table is decoded once for all connections. A connection
// gets a table only when a block refers to one, and then catches up on the blocks that are still in it.
type replyDecoder struct {
	table *table
	// skipped are those blocks, and added sums what they add.
	skipped []*sharedBlock
	added   uint32
}

// sharedBlock is a header block that means the same on any connection.
type sharedBlock struct {
	head
	encoded string
	// added is the size of the entries that it adds to a table.
	added uint32
}

const maxSharedBlocks, maxSharedBlockSize = 1000, 2000

// decode returns a head that is valid until the next call.
func (d *replyDecoder) decode(block []byte, codec *Codec) (*head, error) {
	if d.table != nil {
		return d.table.decode(block)
	}
	if shared := codec.share(block); shared != nil {
		d.skip(shared)
		return &shared.head, nil
	}
	d.table = newTable()
	for _, earlier := range d.skipped {
		_, _ = d.table.decode([]byte(earlier.encoded)) // It was decoded before.
	}
	d.skipped = nil
	return d.table.decode(block)
}

func (d *replyDecoder) skip(block *sharedBlock) {
	if block.added == 0 {
		return
	}
	d.skipped, d.added = append(d.skipped, block), d.added+block.added
	evicted := 0
	for ; d.added-d.skipped[evicted].added >= headerTableSize; evicted++ {
		d.added -= d.skipped[evicted].added
	}
	d.skipped = d.skipped[:copy(d.skipped, d.skipped[evicted:])]
}

// share returns nil unless the block can be decoded with an empty table, and leaves the table's size alone.
func (c *Codec) share(block []byte) *sharedBlock {
	const sizeUpdate, indexed, firstEntry = 0x20, 0x80, 62
	if shared, isKnown := c.blocks[string(block)]; isKnown || len(block) == 0 || len(block) > maxSharedBlockSize || block[0]&0xe0 == sizeUpdate {
		return shared
	}
	if len(c.blocks) == maxSharedBlocks {
		clear(c.blocks)
	}
	encoded, empty := string(block), newTable()
	c.blocks[encoded] = nil
	head, err := empty.decode(block)
	if err != nil {
		return nil
	}
	shared := &sharedBlock{head: *head, encoded: encoded}
	// The library shows a table only through references. One byte reaches up to entry 126.
	for index := byte(firstEntry); index < 127; index++ {
		entry, err := empty.decoder.DecodeFull([]byte{indexed | index})
		if err != nil {
			c.blocks[encoded] = shared
			return shared
		}
		shared.added += entry[0].Size()
	}
	return nil
}

// table decodes header blocks with a dynamic table.
type table struct {
	decoder *hpack.Decoder
	head    head
	size    uint32
}

func newTable() *table {
	t := &table{}
	t.decoder = hpack.NewDecoder(headerTableSize, func(f hpack.HeaderField) {
		if t.size = min(t.size+f.Size(), maxHeaderBytes+1); t.size <= maxHeaderBytes {
			t.head.fields = append(t.head.fields, f)
		}
	})
	return t
}

func (t *table) decode(block []byte) (*head, error) {
	t.head.fields, t.size = t.head.fields[:0], 0
	if _, err := t.decoder.Write(block); err != nil || t.decoder.Close() != nil {
		return nil, connectionError(http2.ErrCodeCompression)
	} else if t.size > maxHeaderBytes {
		return nil, errLongHeader
	}
	t.head.parse()
	return &t.head, nil
}
