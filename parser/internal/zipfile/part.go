package zipfile

import (
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// NormalizePartName converts name to lower case, with forward slashes and no leading slash.
func NormalizePartName(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

// HasPart reports whether the package has a part with the given name.
func (z *Reader) HasPart(name string) bool { return z.filesByName[NormalizePartName(name)] != nil }

// ResolveTarget returns the name of the part that target, a URI reference in sourcePart, refers to.
func (z *Reader) ResolveTarget(sourcePart, target string) string {
	if !strings.HasPrefix(target, "/") {
		target = path.Join(path.Dir(sourcePart), target)
	}
	if unescaped, err := url.PathUnescape(target); err == nil && !z.HasPart(target) {
		target = unescaped
	}
	return strings.TrimPrefix(target, "/")
}

// StreamPart calls read with the decompressed and decrypted content of the named part.
func (z *Reader) StreamPart(name string, read func(io.Reader) error) error {
	file := z.filesByName[NormalizePartName(name)]
	if file == nil {
		return fmt.Errorf("package part %q is missing", name)
	}
	content, err := z.openFile(file)
	if err != nil {
		return err
	}
	defer content.Close()
	var r io.Reader = content
	if z.DecryptPart != nil {
		if r, err = z.DecryptPart(name, r); err != nil {
			return err
		}
	}
	if err := read(r); err != nil {
		return fmt.Errorf("read part %q: %w", name, err)
	}
	return nil
}

// ReadPart returns the content of the named part.
func (z *Reader) ReadPart(name string) (data []byte, err error) {
	err = z.StreamPart(name, func(r io.Reader) error {
		data, err = document.ReadMemberData(r, 0)
		return err
	})
	return data, err
}

// ParseXML parses the named part. After a syntax error it returns the partial tree too.
func (z *Reader) ParseXML(name string) (root *xmltree.Node, err error) {
	err = z.StreamPart(name, func(r io.Reader) error {
		root, err = xmltree.Parse(r)
		return err
	})
	return root, err
}

// ParseOptionalXML is like ParseXML, but returns nil for a missing part and converts an error to a warning.
func (z *Reader) ParseOptionalXML(name string) *xmltree.Node {
	if !z.HasPart(name) {
		return nil
	}
	root, err := z.ParseXML(name)
	if err != nil {
		z.doc.WarnIncompletef("failed to parse an optional XML part: %v", err)
	}
	return root
}

// WalkXML calls xmltree.Walk on the named part, and stops if the job is aborted.
func (z *Reader) WalkXML(name string, subtreeNames []string, visit func(*xmltree.Node)) error {
	return z.StreamPart(name, func(r io.Reader) error {
		return xmltree.Walk(r, subtreeNames, func(node *xmltree.Node) error {
			visit(node)
			return z.doc.CheckAborted()
		})
	})
}

// AttachPart parses the named part as an attachment. It returns only a fatal error.
func (z *Reader) AttachPart(name string) error {
	return z.doc.ReadAttachment(path.Base(name), func(nested *document.Document) error {
		data, err := z.ReadPart(name)
		if err != nil {
			return err
		}
		return nested.Parse(data, "")
	})
}

// AttachImages runs OCR on the images under directory if hasText is false, as in a
// document that consists of a pasted scan. Otherwise it warns that they were skipped.
func (z *Reader) AttachImages(directory string, hasText bool) error {
	var imageNames []string
	for _, file := range z.Files {
		switch name := NormalizePartName(file.Name); path.Ext(name) {
		case ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp":
			if strings.Contains("/"+name, "/"+directory+"/") {
				imageNames = append(imageNames, file.Name)
			}
		}
	}
	if hasText && len(imageNames) > 0 {
		z.doc.Warnf("text inside embedded images was not extracted (image count: %d)", len(imageNames))
		return nil
	}
	for _, name := range imageNames {
		if err := z.AttachPart(name); err != nil {
			return err
		}
	}
	return nil
}
