package document

import (
	"time"

	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// metadataKeyByElement maps the property elements of OOXML, OpenDocument and EPUB to metadata keys.
var metadataKeyByElement = map[string]string{
	"title":           "title",
	"subject":         "subject",
	"description":     "description",
	"keywords":        "keywords",
	"keyword":         "keywords",
	"initial-creator": "author",
	"creator":         "author",
	"language":        "language",
	"publisher":       "publisher",
	"created":         "created",
	"creation-date":   "created",
	"modified":        "modified",
}

// SetMetadata sets key to value, unless either is empty or key is already set.
func (d *Document) SetMetadata(key, value string) {
	value = sanitizeHeaderString(value)
	if key == "" || value == "" || d.metadata[key] != "" {
		return
	}
	if d.metadata == nil {
		d.metadata = map[string]string{}
	}
	d.metadata[key] = value
}

// SetMetadataFromXML calls SetMetadata for each child of properties that is a known property element.
func (d *Document) SetMetadataFromXML(properties *xmltree.Node) {
	for property := range properties.Children() {
		d.SetMetadata(metadataKeyByElement[property.Name], property.Text())
	}
}

// FormatTime formats t as RFC 3339. It returns "" for the zero values of time.Time and of a Windows FILETIME.
func FormatTime(t time.Time) string {
	if t.Year() <= 1601 {
		return ""
	}
	return t.Format(time.RFC3339)
}
