package transform

import "slices"

// object is a JSON object whose members are fields, or objects that their dotted names make.
type object struct {
	members []member
	fields  []*field // all of them, by their whole names, also those of nested objects
	// readPaths is set with keepOtherFields. It holds the paths that fields read, from this object on.
	readPaths map[string]bool
}

type member struct {
	name   string
	label  []byte // the quoted name and a colon
	field  *field
	nested *object
}

func (o *object) member(name string) *member {
	i := slices.IndexFunc(o.members, func(m member) bool { return m.name == name })
	if i < 0 {
		return nil
	}
	return &o.members[i]
}

// fieldNamed finds a field by its whole name. It returns nil if there is none, or no object.
func (o *object) fieldNamed(name string) *field {
	if o == nil {
		return nil
	}
	for _, f := range o.fields {
		if f.name == name {
			return f
		}
	}
	return nil
}

// append adds the object for a record.
func (o *object) append(dst []byte, in input, env *Env) ([]byte, error) {
	return o.appendAt(dst, in, in, env)
}

// appendAt takes the fields from in, and other members from same, the part of the record that has this object's name.
func (o *object) appendAt(dst []byte, in, same input, env *Env) ([]byte, error) {
	dst = append(dst, '{')
	for i := range o.members {
		m := &o.members[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, m.label...)
		var err error
		if m.field != nil {
			dst, err = m.field.append(dst, in, env)
		} else {
			dst, err = m.nested.appendAt(dst, in, o.partOf(same, m.name), env)
		}
		if err != nil {
			return dst, err
		}
	}
	if o.readPaths != nil && same != nil {
		dst = same.appendOthers(dst, o)
	}
	return append(dst, '}'), nil
}

// partOf returns the JSON member whose other members a nested object keeps, or nil.
func (o *object) partOf(in input, name string) input {
	if record, ok := in.(jsonInput); ok && o.readPaths != nil {
		return record.member(name)
	}
	return nil
}
