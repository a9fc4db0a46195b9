package main

import (
	"cmp"
	"io"
	"log/slog"

	"github.com/alecthomas/kingpin/v2"
	"github.com/go-kit/log"
	"github.com/go-kit/log/level"
	sloggokit "github.com/tjhop/slog-gokit"
)

type logFlags struct {
	level, format string
}

func (f *logFlags) add(app *kingpin.Application) {
	choiceFlag(app.Flag("log.level", "Minimum log level: debug, info, warn or error. The default is info for serve, and warn or error for other commands.").
		PlaceHolder("LEVEL"), &f.level, "debug", "info", "warn", "error")
	choiceFlag(app.Flag("log.format", "Log format: logfmt or json.").Default("logfmt"), &f.format, "logfmt", "json")
}

// loggers returns ours and the toolkit's, which share one filter and format.
func (f *logFlags) loggers(w io.Writer, defaultLevel string) (log.Logger, *slog.Logger) {
	out := log.NewSyncWriter(w)
	base := log.NewLogfmtLogger(out)
	if f.format == "json" {
		base = log.NewJSONLogger(out)
	}
	base = level.NewFilter(base, level.Allow(level.ParseDefault(cmp.Or(f.level, defaultLevel), level.InfoValue())))
	// The bridge adds a time of its own.
	return log.With(base, "time", log.DefaultTimestampUTC), slog.New(sloggokit.NewGoKitHandler(base, slog.LevelDebug))
}
