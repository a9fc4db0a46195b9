package sysfs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The domain has five digits behind Intel VMD.
var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

func IsPCIAddress(s string) bool {
	return pciAddress.MatchString(s)
}

// PCIChain lists the PCI functions in a device's path, from the root bus down.
func PCIChain(devicePath string) []string {
	var chain []string
	for part := range strings.SplitSeq(devicePath, "/") {
		switch {
		case IsPCIAddress(part):
			chain = append(chain, part)
		case strings.HasPrefix(part, "pci") && strings.Contains(part, ":"):
			chain = nil // a root bus; VMD puts one in the middle of a path
		}
	}
	return chain
}

// IsHostVF reports whether the PCI function in dir is an SR-IOV virtual
// function seen from the host. A guest cannot tell, and treats it as a card.
func IsHostVF(dir string) bool {
	return Exists(filepath.Join(dir, "physfn"))
}

// ManagesNVSwitch reports whether the PCI function in dir belongs to the
// ConnectX card through which an HGX B200 or later manages its NVSwitches.
// Only some functions of that card carry the mark, and only root may read it.
// Others know the card by its link, which has two lanes where no network card has so few.
func ManagesNVSwitch(dir string) (bool, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false, err
	}
	slot, _, _ := strings.Cut(filepath.Base(dir), ".")
	var failure error
	for function := range 8 {
		sibling := filepath.Join(filepath.Dir(dir), fmt.Sprintf("%s.%d", slot, function))
		if IsHostVF(sibling) {
			continue
		}
		vpd, err := Bytes(filepath.Join(sibling, "vpd"), os.Getpagesize())
		if bytes.Contains(vpd, []byte("SMDL=SW_MNG")) {
			return true, nil
		}
		if errors.Is(err, fs.ErrPermission) || err != nil && sibling == dir {
			failure = err
		}
	}
	if errors.Is(failure, fs.ErrPermission) && Label(filepath.Join(dir, "max_link_width")) == "2" {
		return true, nil
	}
	return false, failure
}
