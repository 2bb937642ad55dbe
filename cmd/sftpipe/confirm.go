package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// confirm asks a question, and reports whether the answer is yes.
func confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.OutOrStdout(), question, " [y/N] ")
	answer := make(chan string, 1)
	go func() { // a terminal cannot be read with a context, so after a signal this ends with the process
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case a := <-answer:
		return a == "y" || a == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
