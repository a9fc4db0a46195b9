package main

import (
	"errors"

	"github.com/alecthomas/kingpin/v2"
)

func stressCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	return app.Command("stress", "").Hidden(), func() error { return errors.ErrUnsupported }
}
