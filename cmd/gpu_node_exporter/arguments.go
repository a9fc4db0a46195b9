package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
)

// helpName is a command that kingpin adds as it parses.
const helpName = "help"

// commandError is a usage error that leaves open which command was meant, which may have been check.
type commandError struct{ error }

// parse also returns the command after an error, if the arguments name one.
func parse(app *kingpin.Application, args []string) (command string, err error) {
	context, err := app.ParseContext(args)
	if context == nil {
		return "", err
	}
	if context.SelectedCommand != nil {
		command = context.SelectedCommand.FullCommand()
	} else if !asksForHelp(context) {
		// With a default command of its own, kingpin would silently skip a flag that lacks its value.
		args = append([]string{serveName}, args...)
		context, _ = app.ParseContext(args)
	}
	// kingpin completes the words after that flag, so they may be unfinished.
	if err = explain(app.Model(), context, args, command != ""); err == nil || args[0] == "--completion-bash" {
		var chosen string
		if chosen, err = app.Parse(args); err == nil {
			return chosen, nil
		}
	}
	err = fmt.Errorf("%w (see %s --help)", err, strings.TrimSpace(program+" "+command))
	if command == "" && slices.ContainsFunc(args, func(word string) bool { return givesVerdict(closest(word, commandNames(app.Model()))) }) {
		err = commandError{err}
	}
	return command, usageError{err}
}

// asksForHelp also covers kingpin's hidden flags, which print the man page and completions.
func asksForHelp(context *kingpin.ParseContext) bool {
	return slices.ContainsFunc(context.Elements, func(e *kingpin.ParseElement) bool {
		flag, ok := e.Clause.(*kingpin.FlagClause)
		return ok && (flag.Model().Name == helpName || flag.Model().Hidden)
	})
}

// explain describes the word at which kingpin stopped, and the mistakes that it would accept. It leaves other errors to kingpin.
func explain(app *kingpin.ApplicationModel, context *kingpin.ParseContext, args []string, commandGiven bool) error {
	if context.SelectedCommand == nil {
		return nil
	}
	command, stop := context.SelectedCommand.Model(), context.Peek()
	if len(command.Commands) > 0 && !asksForHelp(context) {
		return fmt.Errorf("%s must be followed by one of %s", command.Name, strings.Join(namesOf(command.Commands), ", "))
	}
	flags := slices.Concat(command.Flags, app.Flags)
	for _, word := range args {
		if word == "--" {
			break
		}
		// kingpin would turn the flag on, and take the value for an argument.
		if name, _, joined := strings.Cut(word, "="); joined && findFlag(flags, name) != nil && findFlag(flags, name).IsBoolFlag() {
			return fmt.Errorf("%s takes no value: give --%s or --no-%[2]s", name, findFlag(flags, name).Name)
		}
	}
	switch last := args[len(args)-1]; {
	case stop.IsFlag() && findFlag(flags, stop.String()) == nil:
		name, _, _ := strings.Cut(args[min(stop.Index, len(args))-1], "=")
		return unknownFlag(app, command, name, commandGiven)
	case command.Name == helpName && len(args) == 2 && last != helpName && !strings.HasPrefix(last, "-") && !slices.Contains(commandNames(app), last):
		return unknownCommand(app, last)
	case stop.Type != kingpin.TokenArg:
		return nil
	case commandGiven:
		return fmt.Errorf("%s does not take the argument %q", command.FullCommand, stop.Value)
	case slices.Contains(commandNames(app), stop.Value):
		return fmt.Errorf("the command %s must come before the flags of %s", stop.Value, serveName)
	default:
		return unknownCommand(app, stop.Value)
	}
}

func unknownCommand(app *kingpin.ApplicationModel, word string) error {
	return commandError{fmt.Errorf("unknown command %q%s", word, suggest(word, append(commandNames(app), "--version")))}
}

func unknownFlag(app *kingpin.ApplicationModel, command *kingpin.CmdModel, name string, commandGiven bool) error {
	var owners []string
	for _, other := range app.FlattenedCommands() {
		if findFlag(other.Flags, name) != nil {
			owners = append(owners, other.FullCommand)
		}
	}
	switch suggestion := suggest(name, flagNames(slices.Concat(command.Flags, app.Flags))); {
	case command.Name == "record" && suggestion == "":
		return fmt.Errorf("unknown flag %s; put -- before the command to record", name)
	case len(owners) == 0:
		return errors.New("unknown flag " + name + suggestion)
	case commandGiven:
		return fmt.Errorf("%s is not a flag of %s, but of %s", name, command.FullCommand, strings.Join(owners, ", "))
	default:
		return fmt.Errorf("%s must follow its command: %s", name, strings.Join(owners, ", "))
	}
}

func findFlag(flags []*kingpin.FlagModel, name string) *kingpin.FlagModel {
	for _, flag := range flags {
		if name == "--"+flag.Name || flag.IsBoolFlag() && name == "--no-"+flag.Name || flag.Short != 0 && name == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

// commandNames has only the first word of a command such as "fleet status".
func commandNames(app *kingpin.ApplicationModel) []string { return namesOf(app.Commands) }

func namesOf(commands []*kingpin.CmdModel) (names []string) {
	for _, cmd := range commands {
		names = append(names, cmd.Name)
	}
	return names
}

func flagNames(flags []*kingpin.FlagModel) (names []string) {
	for _, flag := range visible(flags) {
		names = append(names, "--"+flag.Name)
		if isOnByDefault(flag) {
			names = append(names, "--no-"+flag.Name)
		}
	}
	return names
}
