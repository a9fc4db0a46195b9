package main

import (
	"errors"

	"github.com/alecthomas/kingpin/v2"
)

func recordCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	return app.Command("record", "").Hidden(), func() error { return errors.ErrUnsupported }
}
