package transform

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schema is a compiled JSON Schema.
type schema struct{ compiled *jsonschema.Schema }

// noLoader refuses every other document, so that nothing is fetched and the fingerprint covers the whole schema.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema is one file and nothing else is loaded; copy what it refers to under $defs")
}

func compileSchema(text []byte) (*schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	const name = "file:///schemaFile"
	c := jsonschema.NewCompiler()
	c.UseLoader(noLoader{})
	if err := c.AddResource(name, document); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(name)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return &schema{compiled}, nil
}

// check returns why an event does not satisfy the schema. Numbers are compared exactly.
func (s *schema) check(event []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(event))
	if err != nil {
		return errors.New("the event is not JSON, so schemaFile cannot apply; declare fields")
	}
	if err := s.compiled.Validate(document); err != nil {
		// The first line only names the schema.
		_, causes, _ := strings.Cut(err.Error(), "\n- ")
		causes = strings.ReplaceAll(causes, "\n- ", "; ")
		return fmt.Errorf("the event does not satisfy schemaFile: %.1000s", strings.Join(strings.Fields(causes), " "))
	}
	return nil
}
