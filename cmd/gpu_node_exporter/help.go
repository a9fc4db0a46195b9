package main

import (
	_ "embed"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/alecthomas/kingpin/v2"
)

// The help, the man page and the completion scripts all come from the declared flags.
var (
	//go:embed templates/usage.tmpl
	usageTemplate string
	//go:embed templates/man.tmpl
	manTemplate string
	//go:embed templates/bash.tmpl
	bashTemplate string
	//go:embed templates/zsh.tmpl
	zshTemplate string
)

func addHelp(app *kingpin.Application) {
	kingpin.ManPageTemplate, kingpin.BashCompletionTemplate, kingpin.ZshCompletionTemplate = manTemplate, bashTemplate, zshTemplate
	app.HelpFlag.Short('h').Help("Show the help of the program, or of a command.")
	app.UsageWriter(os.Stdout).UsageTemplate(usageTemplate).UsageFuncs(template.FuncMap{
		"CommonFlags": commonFlagsOf, "Examples": examplesOf, "DefaultCommand": defaultCommand, "Synopsis": synopsis, "Summary": summary,
		"CommandRows": commandRows, "Tasks": func() []task { return tasks }, "CommandsOf": commandsOf, "FlagRows": flagRows, "FlagHead": flagHead, "Choices": choices,
		"OnByDefault": isOnByDefault, "Concat": slices.Concat[[]*kingpin.FlagModel], "Roff": roff, "ZshQuote": zshQuote, "Upper": strings.ToUpper, "Visible": visible,
	})
}

// commonFlagsOf returns those of the application's flags that affect a command. It accepts the others too.
func commonFlagsOf(app *kingpin.ApplicationModel, command string) []*kingpin.FlagModel {
	prefixes := strings.Fields(guides[command].commonFlags)
	return slices.DeleteFunc(slices.Clone(app.Flags), func(flag *kingpin.FlagModel) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(flag.Name, prefix) })
	})
}

func visible(flags []*kingpin.FlagModel) []*kingpin.FlagModel {
	return slices.DeleteFunc(slices.Clone(flags), func(flag *kingpin.FlagModel) bool { return flag.Hidden })
}

func examplesOf(command string) []example { return guides[command].examples }

// synopsis is what follows a command's name.
func synopsis(cmd *kingpin.CmdModel) string {
	var words []string
	if cmd.Name != helpName {
		words = append(words, "[FLAGS]")
	}
	for _, flag := range cmd.Flags {
		if flag.Required {
			words = append(words, "--"+flag.Name+"="+flag.FormatPlaceHolder())
		}
	}
	for _, arg := range cmd.Args {
		word := strings.ToUpper(arg.Name)
		if list, ok := arg.Value.(interface{ IsCumulative() bool }); ok && list.IsCumulative() {
			word += "..."
		}
		if !arg.Required {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// summary is a help text's first sentence.
func summary(help string) string {
	first, _, _ := strings.Cut(help, ". ")
	return strings.TrimSuffix(first, ".")
}

func commandsOf(app *kingpin.ApplicationModel, t task) (commands []*kingpin.CmdModel) {
	all := app.FlattenedCommands()
	for _, name := range t.commands {
		commands = append(commands, all[slices.IndexFunc(all, func(cmd *kingpin.CmdModel) bool { return cmd.FullCommand == name })])
	}
	return commands
}

func commandRows(commands []*kingpin.CmdModel) (rows [][2]string) {
	for _, cmd := range commands {
		rows = append(rows, [2]string{cmd.FullCommand, summary(cmd.Help)})
	}
	return rows
}

func flagRows(flags []*kingpin.FlagModel) (rows [][2]string) {
	for _, flag := range flags {
		rows = append(rows, [2]string{flagHead(flag), flag.Help})
	}
	return rows
}

// flagHead shows a default in the place of the value, as kingpin does, and --no- only where that changes something.
func flagHead(flag *kingpin.FlagModel) string {
	head := "--" + flag.Name
	switch {
	case isOnByDefault(flag):
		head = "--[no-]" + flag.Name
	case slices.Equal(flag.Default, []string{""}) && flag.PlaceHolder == "":
		head += "=FILE" // the toolkit's --web.config.file
	case !flag.IsBoolFlag():
		head += "=" + strings.Trim(flag.FormatPlaceHolder(), `"`)
	}
	if flag.Short != 0 {
		return "-" + string(flag.Short) + ", " + head
	}
	return head
}

// choices lists the words that a flag takes, between spaces.
func choices(v kingpin.Value) string {
	choice, _ := v.(value[string])
	return strings.Join(choice.choices, " ")
}

func defaultCommand(app *kingpin.ApplicationModel) *kingpin.CmdModel {
	return app.Commands[slices.Index(commandNames(app), serveName)]
}

func isOnByDefault(flag *kingpin.FlagModel) bool {
	return flag.IsBoolFlag() && slices.Equal(flag.Default, []string{"true"})
}

// roff escapes text for the man page, and lets a long URL or default break after a slash.
func roff(s string) string {
	const longWord = 50
	escaper, words := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`), strings.Fields(s)
	for i, word := range words {
		words[i] = escaper.Replace(word)
		if len(word) > longWord {
			words[i] = strings.ReplaceAll(words[i], "/", `/\:`)
		}
	}
	return `\&` + strings.Join(words, " ")
}

// zshQuote is for a description inside a specification of _arguments, between single quotes.
func zshQuote(s string) string {
	return strings.NewReplacer("'", `'\''`, "[", `\[`, "]", `\]`, ":", `\:`).Replace(s)
}
