package sysfs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Decimal parses an unsigned decimal number.
func Decimal(s string) (uint64, error) {
	return parseUint(s, 10)
}

// Hex parses a hexadecimal number, with or without 0x.
func Hex(s string) (uint64, error) {
	return parseUint(strings.TrimPrefix(s, "0x"), 16)
}

func parseUint(s string, base int) (uint64, error) {
	n, err := strconv.ParseUint(s, base, 64)
	if err != nil {
		return 0, errors.Unwrap(err) // the caller quotes the content, shortened
	}
	return n, nil
}

// Quantity parses "NUMBER UNIT ...", such as "32.0 GT/s PCIe", for a number above zero.
func Quantity(s, unit string) (float64, error) {
	number, rest, _ := strings.Cut(s, " ")
	value, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil || len(number) > 20 || strings.Trim(number, "0123456789.") != "":
		return 0, errors.New("no number")
	case value == 0:
		return 0, ErrUnreported
	case !strings.HasPrefix(rest, unit):
		return 0, fmt.Errorf("unit is not %s", unit)
	}
	return value, nil
}
