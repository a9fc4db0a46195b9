package diag

import "testing"

func TestOurOwnProcessIsNotTakenForAJob(t *testing.T) {
	for name, c := range map[string]struct {
		listed []uint32
		job    bool
	}{
		"none is listed":                        {nil, false},
		"ours":                                  {[]uint32{7}, false},
		"ours by the host's number":             {[]uint32{5007}, false},
		"ours and another":                      {[]uint32{3, 7}, true},
		"ours and another by the host's number": {[]uint32{5007, 5008}, true},
	} {
		if pid, found := foreignProcess(c.listed, []uint32{7}); found != c.job || pid == 7 {
			t.Errorf("%s: %d, %v", name, pid, found)
		}
	}
}
