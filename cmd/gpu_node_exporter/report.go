package main

import (
	"errors"

	"github.com/alecthomas/kingpin/v2"
)

func reportCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	return app.Command("report", "").Hidden(), func() error { return errors.ErrUnsupported }
}
