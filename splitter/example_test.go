package splitter_test

import (
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/sftpipe/sftpipe/splitter"
)

func Example() {
	s, err := splitter.New(splitter.Options{IgnoreHeaderLine: new(true)})
	if err != nil {
		log.Fatal(err)
	}
	r := s.Split("cities.csv", strings.NewReader("id;city\n1;Zürich\n2;Leeds;UK\n3"))
	defer r.Close()
	for {
		record, err := r.Next()
		switch {
		case err == io.EOF:
			return
		case err != nil:
			fmt.Printf("%.42s\n", err)
			return
		case record.Reject != "":
			fmt.Printf("line %d is rejected: %s\n", record.Line, record.Payload)
		default:
			fmt.Printf("%d %s\n", record.Number, record.Payload)
		}
	}
	// Output:
	// 1 {"id":"1","city":"Zürich"}
	// line 3 is rejected: 2;Leeds;UK
	// cities.csv: line 4: the file looks cut off
}

func ExampleReader_Context() {
	s, err := splitter.New(splitter.Options{XPath: "//Ntry", Context: map[string]string{"iban": "//Acct/IBAN"}})
	if err != nil {
		log.Fatal(err)
	}
	r := s.Split("statement.xml", strings.NewReader(`<Stmt><Acct><IBAN>CH93</IBAN></Acct><Ntry>10.50</Ntry></Stmt>`))
	defer r.Close()
	record, err := r.Next()
	fmt.Println(r.Context("iban"), string(record.Payload), err)
	// Output: CH93 <Ntry>10.50</Ntry> <nil>
}

func ExampleSplitter_Resume() {
	const file = "id,city\n1,Zürich\n2,Leeds\n"
	s, err := splitter.New(splitter.Options{IgnoreHeaderLine: new(true)})
	if err != nil {
		log.Fatal(err)
	}
	first := s.Split("cities.csv", strings.NewReader(file))
	if _, err := first.Next(); err != nil {
		log.Fatal(err)
	}
	at, ok := first.Position() // a program would store this
	first.Close()

	rest := s.Resume("cities.csv", strings.NewReader(file), at)
	defer rest.Close()
	record, err := rest.Next()
	fmt.Println(ok, record.Number, string(record.Payload), err)
	// Output: true 2 {"id":"2","city":"Leeds"} <nil>
}
