package runfile

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// largest is beyond any reading, and leaves room for sums.
const largest = 1e20

const digits = "0123456789"

var (
	errNoNumber   = errors.New("is not a number")
	errEitherMark = errors.New("may have a decimal mark or a thousands separator, and the other numbers do not settle which; save the file with decimal points and no thousands separators")

	plainNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	// grouped has G for each mark between thousands, and D for the decimal mark.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(G\d{2,3})*G\d{3}(D\d*)?$`)

	spacesAsGroups = strings.NewReplacer(" ", "G", "\u202f", "G", "\xa0", "G", "'", "G", "’", "G", "−", "-")
)

// numbers reads the numbers of one file.
type numbers struct {
	// point and comma are the decimal marks seen. A spreadsheet that left some cells as text saves both.
	point, comma bool
	// pointByDefault is for a file whose cells are parted by commas.
	pointByDefault bool
}

// missing knows how the tools, pandas and spreadsheets spell what was not read.
func missing(cell string) bool {
	if cell == "" || cell[0] == '[' {
		return true
	}
	if cell[0] >= '0' && cell[0] <= '9' {
		return false
	}
	switch strings.ToLower(cell) {
	case "n/a", "na", "#n/a", "<na>", "nan", "null", "none", "-", "--", "–", "—", "not supported", "err!", "unknown error":
		return true
	}
	return false
}

// cutUnit parts "684.21 W".
func cutUnit(cell string) (number, unit string) {
	number = strings.TrimRightFunc(cell, func(r rune) bool { return !unicode.IsDigit(r) })
	return strings.TrimPrefix(number, "'"), strings.TrimSpace(cell[len(number):])
}

// learn notes the decimal mark of a number that can be read only one way.
func (n *numbers) learn(cell string) { _, _, _ = n.parse(cell) }

// parse reads a cell that is not missing. It returns the unit that follows the number, if any.
func (n *numbers) parse(cell string) (value float64, unit string, err error) {
	number, unit := cutUnit(cell)
	if value, ok := n.parsePlain(number); ok {
		return value, unit, nil
	}
	withPoint, point := withMark(number, ".")
	withComma, comma := withMark(number, ",")
	switch {
	case !point && !comma:
		return 0, "", errNoNumber
	case !comma:
		n.point = true
		return withPoint, unit, nil
	case !point:
		n.comma = true
		return withComma, unit, nil
	case n.comma && !n.point:
		return withComma, unit, nil
	case withPoint == withComma, !n.comma && (n.point || n.pointByDefault && !strings.Contains(number, ",")):
		return withPoint, unit, nil
	default:
		return 0, "", errEitherMark
	}
}

// parsePlain is the quick way for nearly every cell of a long file.
func (n *numbers) parsePlain(cell string) (float64, bool) {
	for i := range len(cell) {
		if c := cell[i]; (c < '0' || c > '9') && (c != '.' || !n.point || n.comma) {
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(cell, 64)
	return value, err == nil && value < largest
}

func withMark(number, mark string) (float64, bool) {
	other := ","
	if mark == "," {
		other = "."
	}
	number = strings.ReplaceAll(strings.ReplaceAll(spacesAsGroups.Replace(number), other, "G"), mark, "D")
	if strings.Contains(number, "G") && !grouped.MatchString(number) {
		return 0, false
	}
	number = strings.ReplaceAll(strings.ReplaceAll(number, "G", ""), "D", ".")
	value, err := strconv.ParseFloat(number, 64)
	return value, err == nil && plainNumber.MatchString(number) && math.Abs(value) < largest
}

// quantity reads a cell whose unit, if it gives one, must be the column's. Only a temperature may be negative.
func (n *numbers) quantity(cell, unit string) (float64, error) {
	value, given, err := n.parse(cell)
	switch {
	case err != nil:
		return 0, err
	case value < 0 && unit != celsius:
		return 0, errors.New("is negative")
	case given == "%" && unit == ratio:
		return value / 100, nil
	case value > 2 && unit == ratio:
		return 0, errors.New("is not a ratio; a spreadsheet may have taken a decimal point for a thousands separator")
	case given != "" && !strings.EqualFold(strings.TrimPrefix(given, "°"), unit):
		return 0, errors.New("is not a number in the column's unit")
	}
	return value, nil
}

// The units that change how a cell is read.
const (
	ratio   = "ratio"
	celsius = "C"
)

func cellError(column, cell string, err error) error {
	return fmt.Errorf("%s in column %s %w", quote(cell), label(column), err)
}
