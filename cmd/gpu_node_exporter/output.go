package main

import (
	"encoding/json"
	"io"
	"os"

	"github.com/alecthomas/kingpin/v2"
)

// document is a command's result. It is its own JSON.
type document interface {
	WriteText(io.Writer) error
}

func formatFlag(cmd *kingpin.CmdClause) *string {
	return choiceFlag(cmd.Flag("format", "Output format: text or json.").Default("text"), new(string), "text", "json")
}

func printDocument(format string, d document) error {
	if format != "json" {
		return d.WriteText(colored(os.Stdout))
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(d)
}
