package model

import (
	"encoding/json"
	"testing"
)

func TestADeviceIsStoredAsTheStringThatUsersKnow(t *testing.T) {
	for stored, want := range map[string]Device{
		`""`:               WholeNode,
		`"0000:18:00.0"`:   {Kind: KindPCIDevice, Name: "0000:18:00.0"},
		`"mlx5_3/1"`:       {Kind: KindPort, Name: "mlx5_3", Port: "1"},
		`"0000:19:00.0/2"`: {Kind: KindPort, Name: "0000:19:00.0", Port: "2"},
	} {
		var got Device
		if err := json.Unmarshal([]byte(stored), &got); err != nil || got != want {
			t.Errorf("%s is read as %#v: %v", stored, got, err)
		}
		if written, err := json.Marshal(want); err != nil || string(written) != stored {
			t.Errorf("%#v is written as %s: %v", want, written, err)
		}
	}
}
