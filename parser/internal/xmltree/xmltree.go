// Package xmltree parses the XML of office files one subtree at a time, so memory
// is proportional to the largest subtree rather than the file. The XML is
// untrusted: nesting depth is bounded, and DTD entities are never resolved.
package xmltree

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"slices"

	"github.com/orisano/gosax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxDepth     = 1_000
	bufferBytes  = 16 << 10
	minSlabNodes = 256
)

// Parse returns a document node whose child is the root element.
func Parse(r io.Reader) (*Node, error) {
	root := &Node{Name: "#document"}
	return root, newDecoder(r).readChildren(root, 0)
}

// Walk calls visit for each element in document order. An element named in subtreeNames
// is passed with its descendants, and any other without them. A node is valid only during the call.
func Walk(r io.Reader, subtreeNames []string, visit func(*Node) error) error {
	d := newDecoder(r)
	for depth := 0; ; {
		event, err := d.readEvent(depth)
		if err != nil || event.Type() == gosax.EventEOF {
			return err
		}
		switch event.Type() {
		case gosax.EventEnd:
			depth--
		case gosax.EventStart:
			d.nodeSlab = d.nodeSlab[:0]
			d.byteSlab = d.byteSlab[:0]
			node := d.newElement(event.Bytes)
			if !slices.Contains(subtreeNames, node.Name) {
				depth++
			} else if err := d.readChildren(node, 1); err != nil {
				return err
			}
			if err := visit(node); err != nil {
				return err
			}
		}
	}
}

type decoder struct {
	events *gosax.Reader
	// localNames interns the local name of each qualified name.
	localNames map[string]string
	// Nodes and their data are allocated from these slabs, which Walk reuses for each subtree.
	nodeSlab []Node
	byteSlab []byte
}

func newDecoder(r io.Reader) *decoder {
	buffered := bufio.NewReaderSize(r, len("<?xml version"))
	r = buffered
	// A first byte of 0xFE or 0xFF starts a UTF-16 byte order mark.
	if prefix, _ := buffered.Peek(1); len(prefix) == 1 && prefix[0] >= 0xFE {
		r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	}
	events := gosax.NewReaderSize(r, bufferBytes)
	events.EmitSelfClosingTag = true
	return &decoder{events: events, localNames: map[string]string{}}
}

// readChildren reads up to the end tag of parent. At depth 0, parent is the document node, which ends at EOF.
func (d *decoder) readChildren(parent *Node, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("XML nesting depth exceeds the limit of %d", maxDepth)
	}
	for tail := &parent.firstChild; ; {
		event, err := d.readEvent(depth)
		if err != nil || event.Type() == gosax.EventEOF {
			return err
		}
		switch event.Type() {
		case gosax.EventEnd:
			return nil
		case gosax.EventStart:
			*tail = d.newElement(event.Bytes)
			if err := d.readChildren(*tail, depth+1); err != nil {
				return err
			}
		case gosax.EventText:
			*tail = d.newNode("", event.Bytes)
			(*tail).data = unescapeEntities((*tail).data, event.Bytes)
		case gosax.EventCData:
			*tail = d.newNode("", bytes.TrimSuffix(bytes.TrimPrefix(event.Bytes, []byte("<![CDATA[")), []byte("]]>")))
		default:
			continue
		}
		tail = &(*tail).nextSibling
	}
}

// readEvent returns an error for EOF if depth, the number of open elements, is positive.
func (d *decoder) readEvent(depth int) (gosax.Event, error) {
	event, err := d.events.Event()
	if errors.Is(err, io.EOF) || event.Type() == gosax.EventEOF && depth > 0 {
		err = errors.New("XML is truncated: unexpected EOF inside an element")
	}
	return event, err
}

func (d *decoder) newElement(startTag []byte) *Node {
	qualifiedName, attributes := gosax.Name(startTag)
	name, found := d.localNames[string(qualifiedName)]
	if !found {
		name = string(stripPrefix(qualifiedName))
		d.localNames[string(qualifiedName)] = name
	}
	return d.newNode(name, attributes)
}

func (d *decoder) newNode(name string, data []byte) *Node {
	if len(d.nodeSlab) == cap(d.nodeSlab) {
		d.nodeSlab = make([]Node, 0, min(max(2*cap(d.nodeSlab), minSlabNodes), minSlabNodes<<6))
	}
	if len(d.byteSlab)+len(data) > cap(d.byteSlab) {
		d.byteSlab = make([]byte, 0, max(min(2*cap(d.byteSlab), bufferBytes<<6), bufferBytes, len(data)))
	}
	startOffset := len(d.byteSlab)
	d.byteSlab = append(d.byteSlab, data...)
	d.nodeSlab = append(d.nodeSlab, Node{Name: name, data: slices.Clip(d.byteSlab[startOffset:])})
	return &d.nodeSlab[len(d.nodeSlab)-1]
}

// stripPrefix returns the local part of qualifiedName.
func stripPrefix(qualifiedName []byte) []byte {
	return qualifiedName[bytes.IndexByte(qualifiedName, ':')+1:]
}

// unescapeEntities decodes XML entities in place in scratch, which must be a copy of
// original. If that fails it decodes original as HTML, whose entities some files use.
func unescapeEntities(scratch, original []byte) []byte {
	text, err := gosax.Unescape(scratch)
	if err != nil {
		return []byte(html.UnescapeString(string(original)))
	}
	return text
}
