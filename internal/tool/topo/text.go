package topo

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

const legend = `* nearest   PIX one PCIe switch   PXB several   PHB one host bridge   NODE one NUMA node   SYS across NUMA nodes`

// WriteText writes the matrix and the tree.
func (m *Map) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	if len(m.Tree) == 0 {
		fmt.Fprintln(out, "No NVIDIA GPU or RDMA NIC is on the PCI bus.")
		return out.Flush()
	}
	if len(m.GPUs) > 0 && len(m.GPUs[0].NICs) > 0 {
		m.writeMatrix(out, palette)
	}
	fmt.Fprintln(out, "PORT -> DEVICE\tKIND\tLINK\tBOTH ENDS SUPPORT\t")
	for _, branch := range m.Tree {
		branch.write(out, palette, "")
	}
	if m.Virtual {
		fmt.Fprintln(out, "\nThis is a virtual machine: its links and paths may not be the real ones.")
	}
	return out.Flush()
}

func (m *Map) writeMatrix(out io.Writer, palette color.Palette) {
	cells := []string{"GPU", "ADDRESS", "NUMA"}
	for _, nic := range m.GPUs[0].NICs {
		cells = append(cells, text.Printable(cmp.Or(nic.Device, nic.Address)))
	}
	fmt.Fprintln(out, strings.Join(cells, "\t"))
	for _, row := range m.GPUs {
		cells = []string{numberOrDash(row.Index), text.Printable(row.Address), numberOrDash(row.NUMANode)}
		for _, nic := range row.NICs {
			if nic.Nearest {
				nic.Path = palette.Paint(color.Green, nic.Path+"*")
			}
			cells = append(cells, nic.Path)
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	fmt.Fprintf(out, "\n%s\n", legend)
	for _, row := range m.GPUs {
		for _, nic := range row.NICs {
			if nic.DMAFunction != "" {
				fmt.Fprintln(out, text.Printable(fmt.Sprintf("%s reaches GPU %s through its DMA function %s.", cmp.Or(nic.Device, nic.Address), row.Address, nic.DMAFunction)))
			}
		}
	}
	fmt.Fprintln(out)
}

func numberOrDash(n *int) string {
	if n == nil {
		return "-"
	}
	return strconv.Itoa(*n)
}

func (b *Branch) name() string {
	words := []string{b.Kind}
	if b.Index != nil {
		words = append(words, strconv.Itoa(*b.Index))
	}
	return text.Printable(strings.Join(append(words, b.Devices...), " "))
}

func (b *Branch) write(out io.Writer, palette color.Palette, indent string) {
	var notes []string
	if b.Bottleneck {
		notes = append(notes, palette.Paint(color.Yellow, "<- bottleneck"))
	}
	if b.C2C {
		notes = append(notes, "attached by C2C, so this link limits nothing")
	} else if b.Kind == string(model.KindGPU) && b.Speed != nil && b.BestSpeed != nil && *b.Speed < *b.BestSpeed {
		notes = append(notes, "slowed, as an idle GPU is")
	}
	if b.ACSRedirect && indent != "" {
		notes = append(notes, palette.Paint(color.Yellow, "ACS redirects"))
	}
	linkStyle := map[string]color.Style{"dead": color.Red, "unreadable": color.Magenta}[b.State]
	fmt.Fprintf(out, "%s%s\t%s\t%s\t%s\t%s\n", indent, text.Printable(cmp.Or(b.Port, "root bus")+" -> "+b.Address), b.name(),
		palette.Paint(linkStyle, cmp.Or(b.State, pcie.Describe(b.Speed, b.Width))), pcie.Describe(b.BestSpeed, b.BestWidth), strings.Join(notes, "; "))
	for _, below := range b.Below {
		below.write(out, palette, indent+"  ")
	}
}
