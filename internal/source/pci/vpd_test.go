package pci

import "testing"

func TestVPDKeyword(t *testing.T) {
	for name, c := range map[string]struct{ vpd, want string }{
		"after the name and another": {"\x82\x02\x00CX\x90\x0b\x00PN\x02abV3\x03xyz\x78", "xyz"},
		"within other values":        {"\x82\x04\x00V3\x01n\x90\x07\x00PN\x04V3\x01p\x78", ""},
		"in the writable section":    {"\x91\x04\x00V3\x01w\x78", ""},
		"after the end":              {"\x78\x00\x00\x90\x04\x00V3\x01x", ""},
		"cut short":                  {"\x90\x06\x00V3\x03xy", ""},
		"all ones":                   {"\xff\xff\xff\xff", ""},
		"empty":                      {"", ""},
	} {
		if got := vpdKeyword([]byte(c.vpd), "V3"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
