package logs

import (
	"strings"
	"sync"
	"time"
)

// monthPrefixes has how each month's name starts, in the languages of Europe and their like. Croatian is left
// out, since it shares Polish and Czech names for other months.
var monthPrefixes = [12]string{
	"jan jän jaan ene gen ian tammi sty led oca янв яну січ ιαν",
	"feb fév fev veebr helmi lut úno şub фев лют φεβ",
	"mar mär már mrt maalis bře мар бер μαρ",
	"apr ápr avr abr huhti kwi dub nis апр кві απρ",
	"may mai maj máj mag mei touko kvě мая май тра μαΐ μαι",
	"jun jún juin juun giu iun kesä cze čen haz июн юни чер ιουν",
	"jul júl juil juul lug iul heinä lip čec tem июл юли лип ιουλ",
	"aug aoû ago agu ağu elo sie srp авг сер αυγ",
	"sep set szept syys wrz zář eyl сен сеп вер σεπ",
	"oct okt ott out loka paź říj eki окт жов οκτ",
	"nov marras lis kas ноя ное лис νοε",
	"dec déc dez des dic dets joulu gru pro ara дек гру δεκ",
}

// monthNamed is zero for a name that it does not know. East Asian months are numbered: "11月".
func monthNamed(name string) time.Month {
	if n := number(name); n >= 1 && n <= len(monthPrefixes) {
		return time.Month(n)
	}
	for name = strings.ToLower(name); name != ""; name = name[:len(name)-1] {
		if month, known := monthsByPrefix()[name]; known {
			return month
		}
	}
	return 0
}

var monthsByPrefix = sync.OnceValue(func() map[string]time.Month {
	months := map[string]time.Month{}
	for i, prefixes := range monthPrefixes {
		for prefix := range strings.FieldsSeq(prefixes) {
			months[prefix] = time.Month(i + 1)
		}
	}
	return months
})
