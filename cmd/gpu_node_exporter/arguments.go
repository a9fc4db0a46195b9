package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
)

// helpName is a command that kingpin adds as it parses.
const helpName = "help"

// commandError is a usage error that leaves open which command was meant, and so may have been check.
type commandError struct{ error }

// parse also returns the command after an error, if the arguments name one.
func parse(app *kingpin.Application, args []string) (command string, err error) {
	checker := argumentChecker{app: app.Model()}
	if err = checker.check(args); err == nil {
		command, err = app.Parse(args)
	}
	if err == nil {
		return command, nil
	}
	err = fmt.Errorf("%w (see %s --help)", err, strings.TrimSpace(program+" "+checker.named))
	if checker.named == "" && slices.ContainsFunc(args, func(word string) bool { return givesVerdict(closest(word, commandNames(checker.app))) }) {
		err = commandError{err}
	}
	return checker.named, usageError{err}
}

// argumentChecker goes through the arguments ahead of kingpin, whose errors do not name the flag or blame the next one.
type argumentChecker struct {
	app *kingpin.ApplicationModel
	// named is the command as it was given. command is the default one instead, once a flag of that has come.
	named   string
	command *kingpin.CmdModel
	// hasArgument is set once the command has had one.
	hasArgument bool
}

func (c *argumentChecker) check(args []string) (err error) {
	if len(args) > 0 && args[0] == "--completion-bash" {
		return nil // kingpin completes the words that follow, so they may be unfinished
	}
	for len(args) > 0 && args[0] != "--" && err == nil {
		if isFlag(args[0]) {
			args, err = c.checkFlag(args[0], args[1:])
		} else {
			args, err = args[1:], c.checkWord(args[0])
		}
	}
	return err
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func (c *argumentChecker) checkWord(word string) error {
	switch i := slices.IndexFunc(c.app.Commands, func(cmd *kingpin.CmdModel) bool { return cmd.Name == word }); {
	case c.command == nil && word == helpName:
		return nil
	case c.command == nil && i >= 0:
		c.named, c.command = word, c.app.Commands[i]
		return nil
	case c.named == "" && (i >= 0 || word == helpName):
		return fmt.Errorf("the command %s must come before the flags of %s", word, c.command.Name)
	case c.named == "":
		return commandError{fmt.Errorf("unknown command %q%s", word, suggest(word, append(commandNames(c.app), helpName, "--version")))}
	case len(c.command.Args) == 0:
		return fmt.Errorf("%s takes no argument, but got %q", c.named, word)
	default:
		c.hasArgument = true
		if err := checkValue(c.command.Args[0].Value, word); err != nil {
			return fmt.Errorf("%s: %w", c.named, err)
		}
		return nil
	}
}

// checkFlag returns the arguments after the flag's value.
func (c *argumentChecker) checkFlag(word string, rest []string) ([]string, error) {
	name, value, joined := strings.Cut(word, "=")
	short := !strings.HasPrefix(word, "--")
	if short {
		name, value, joined = word[:2], word[2:], len(word) > 2
	}
	flag := c.lookUp(name)
	switch {
	case flag == nil:
		return nil, c.unknownFlag(word)
	case flag.IsBoolFlag() && joined && !short:
		return nil, fmt.Errorf("%s takes no value: give --%s or --no-%[2]s", name, flag.Name)
	case flag.IsBoolFlag():
		return rest, nil
	case joined:
	case len(rest) == 0 || isFlag(rest[0]):
		return nil, fmt.Errorf("%s needs a value, as in --%s=%s", name, flag.Name, flag.FormatPlaceHolder())
	default:
		value, rest = rest[0], rest[1:]
	}
	if err := checkValue(flag.Value, value); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rest, nil
}

func (c *argumentChecker) lookUp(name string) *kingpin.FlagModel {
	if flag := findFlag(c.app.Flags, name); flag != nil {
		return flag
	}
	command := cmp.Or(c.command, defaultCommand(c.app))
	flag := findFlag(command.Flags, name)
	if flag != nil {
		c.command = command
	}
	return flag
}

func findFlag(flags []*kingpin.FlagModel, name string) *kingpin.FlagModel {
	for _, flag := range flags {
		if name == "--"+flag.Name || flag.IsBoolFlag() && name == "--no-"+flag.Name || flag.Short != 0 && name == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

func (c *argumentChecker) unknownFlag(word string) error {
	name, _, _ := strings.Cut(word, "=")
	var owners []string
	for _, cmd := range c.app.Commands {
		if findFlag(cmd.Flags, name) != nil {
			owners = append(owners, cmd.Name)
		}
	}
	switch {
	case c.named == "record" && c.hasArgument:
		return fmt.Errorf("unknown flag %s; put -- before the command to record", name)
	case len(owners) > 0 && c.named == "":
		return fmt.Errorf("%s must follow its command: %s", name, strings.Join(owners, ", "))
	case len(owners) > 0:
		return fmt.Errorf("%s is not a flag of %s, but of %s", name, c.named, strings.Join(owners, ", "))
	default:
		return errors.New("unknown flag " + name + suggest(name, flagNames(slices.Concat(cmp.Or(c.command, defaultCommand(c.app)).Flags, c.app.Flags))))
	}
}

// checkValue sets a value that kingpin will set again, and so passes over lists, which take any word.
func checkValue(value kingpin.Value, word string) error {
	if isList(value) {
		return nil
	}
	err := value.Set(word)
	if choices := choicesIn(err); choices != nil {
		return fmt.Errorf("%q is not one of %s", word, strings.Join(choices, ", "))
	}
	getter, typed := value.(kingpin.Getter)
	if !typed {
		return err
	}
	switch getter.Get().(type) {
	case int:
		// kingpin would cut a fraction off.
		if number, _ := strconv.ParseFloat(word, 64); err != nil || number != math.Trunc(number) {
			return fmt.Errorf("%q is not a whole number", word)
		}
	case float64:
		if err != nil {
			return fmt.Errorf("%q is not a plain number", word)
		}
	case time.Duration:
		if err != nil {
			return fmt.Errorf("%q is not a duration, such as 30s or 5m", word)
		}
	}
	return err
}

func isList(value kingpin.Value) bool {
	list, ok := value.(interface{ IsCumulative() bool })
	return ok && list.IsCumulative()
}

// choicesIn reads an enum's values from its error, the only place where kingpin gives them.
func choicesIn(err error) []string {
	if err == nil {
		return nil
	}
	rest, found := strings.CutPrefix(err.Error(), "enum value must be one of ")
	if !found {
		return nil
	}
	list, _, _ := strings.Cut(rest, ", got ")
	return strings.Split(list, ",")
}

func defaultCommand(app *kingpin.ApplicationModel) *kingpin.CmdModel {
	return app.Commands[slices.IndexFunc(app.Commands, func(cmd *kingpin.CmdModel) bool { return cmd.Default })]
}

func commandNames(app *kingpin.ApplicationModel) (names []string) {
	for _, cmd := range app.Commands {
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

func isOnByDefault(flag *kingpin.FlagModel) bool {
	return flag.IsBoolFlag() && slices.Equal(flag.Default, []string{"true"})
}
