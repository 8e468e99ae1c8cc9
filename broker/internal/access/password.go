package access

import (
	"crypto/md5" // only verifies hashes that RabbitMQ exported
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"
)

// The hashing algorithms, under RabbitMQ's names.
const (
	SHA256 = "rabbit_password_hashing_sha256"
	SHA512 = "rabbit_password_hashing_sha512"
	MD5    = "rabbit_password_hashing_md5"
)

const saltSize = 4

var algorithms = map[string]func() hash.Hash{SHA256: sha256.New, SHA512: sha512.New, MD5: md5.New}

// decoy is checked in place of an unknown user's password, so that the time of
// a refusal does not tell which names exist.
var decoy = HashPassword(rand.Text())

// Password is a salted hash in RabbitMQ's format, so that definitions move
// between the two brokers: base64(salt | digest(salt | password)).
// An empty Hash matches nothing.
type Password struct {
	Hash      string `json:"password_hash"`
	Algorithm string `json:"hashing_algorithm"`
}

// HashPassword salts and hashes a plain password.
func HashPassword(plain string) Password {
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // never fails
	return Password{Hash: saltedHash(SHA256, salt, plain), Algorithm: SHA256}
}

func saltedHash(algorithm string, salt []byte, plain string) string {
	h := algorithms[algorithm]()
	h.Write(salt)
	h.Write([]byte(plain))
	return base64.StdEncoding.EncodeToString(h.Sum(salt[:saltSize:saltSize]))
}

func (p Password) matches(plain string) bool {
	raw, err := base64.StdEncoding.DecodeString(p.Hash)
	if err != nil || len(raw) < saltSize || plain == "" {
		return false
	}
	got := saltedHash(p.Algorithm, raw[:saltSize], plain)
	return subtle.ConstantTimeCompare([]byte(got), []byte(p.Hash)) == 1
}

func (p Password) validate() error {
	newHash, ok := algorithms[p.Algorithm]
	if !ok {
		return fmt.Errorf("hashing_algorithm %q is not supported; use %s, %s or %s", p.Algorithm, SHA256, SHA512, MD5)
	}
	if p.Hash == "" {
		return nil
	}
	raw, err := base64.StdEncoding.DecodeString(p.Hash)
	if err != nil || len(raw) != saltSize+newHash().Size() {
		return fmt.Errorf("password_hash is not base64 of a 4-byte salt and a %s digest; send a plain password instead", p.Algorithm)
	}
	return nil
}
