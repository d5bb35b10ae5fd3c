package profiles

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/job"
)

// resolver converts documents to profiles, resolving each parent before its children.
type resolver struct {
	set      *Set
	validate func(*document, *Profile) error
	// pending contains the documents that are not yet in set, by profile name.
	pending map[string]*document
}

// resolveDocuments returns a new Set with the profiles of base and of docs.
func resolveDocuments(base *Set, docs []*document, validate func(*document, *Profile) error) (*Set, error) {
	r := resolver{set: &Set{byName: map[string]*Profile{}}, validate: validate, pending: map[string]*document{}}
	maps.Copy(r.set.byName, base.byName)
	for _, doc := range docs {
		if other, isDuplicate := r.pending[doc.Name]; isDuplicate {
			return nil, doc.file.FieldErrorf("name", "%q is already defined in %s", doc.Name, other.Source)
		}
		r.pending[doc.Name] = doc
	}
	for _, doc := range docs {
		if err := r.resolveDocument(doc, nil); err != nil {
			return nil, err
		}
	}
	return r.set, nil
}

// resolveDocument adds the profile of doc to r.set. descendants is the recursion stack, for cycle detection.
func (r resolver) resolveDocument(doc *document, descendants []*document) error {
	if r.pending[doc.Name] == nil {
		return nil
	}
	if slices.Contains(descendants, doc) {
		return doc.file.FieldErrorf("extends", "inheritance cycle between %q and %q", doc.Name, doc.Extends)
	}
	doc.Extends = strings.ToLower(doc.Extends)
	if parent, err := r.set.Get(doc.Extends); err == nil {
		doc.Extends = parent.Name // Resolve an alias, so that a pending replacement of the parent is found.
	}
	if parentDoc := r.pending[doc.Extends]; parentDoc != nil && parentDoc != doc {
		if err := r.resolveDocument(parentDoc, append(descendants, doc)); err != nil {
			return err
		}
	}
	p := doc.Profile
	if doc.Extends != "" {
		parent, err := r.set.Get(doc.Extends)
		if err != nil {
			return doc.file.FieldErrorf("extends", "%s", getReason(err))
		}
		p = inheritFields(p, parent)
		if doc.Python != nil && parent.Python != nil && !doc.file.HasField("python.template") {
			p.Python.Template = parent.Python.Template // Only an explicit false disables the template.
		}
	}
	p.Limits = p.Limits.WithDefaults(job.Limits{Stack: defaultStack})
	if err := errors.Join(r.validate(doc, &p), r.checkNameCollisions(doc)); err != nil {
		return err
	}
	r.set.byName[p.Name] = &p
	delete(r.pending, doc.Name)
	return nil
}

// checkNameCollisions rejects a name or alias of doc that refers to another profile.
func (r resolver) checkNameCollisions(doc *document) error {
	for _, other := range r.set.byName {
		if other.Name == doc.Name {
			continue
		}
		if slices.Contains(other.Aliases, doc.Name) {
			return doc.file.FieldErrorf("name", "%q is already an alias of %q", doc.Name, other.Name)
		}
		for i, alias := range doc.Aliases {
			if alias == other.Name || slices.Contains(other.Aliases, alias) {
				field := formatElementPath("aliases", i)
				return doc.file.FieldErrorf(field, "%q already refers to profile %q", alias, other.Name)
			}
		}
	}
	return nil
}

// getReason returns the message of err, without the field name if err is a *job.InvalidError.
func getReason(err error) string {
	if invalidErr, ok := errors.AsType[*job.InvalidError](err); ok {
		return invalidErr.Reason
	}
	return err.Error()
}
