package verdict

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// Any local user can listen on the exporter's port while it is down. So a hook sends a random challenge,
// and acts only on an answer that is signed with the key in the state directory.
const (
	ChallengeHeader = "Gpunode-Challenge"
	SignatureHeader = "Gpunode-Signature"
)

func Sign(key []byte, challenge string, answer []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(challenge + "\n"))
	mac.Write(answer)
	return hex.EncodeToString(mac.Sum(nil))
}
