package fleet

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"benchmatrix/internal/sender"
)

func TestAPasswordServesEveryNode(t *testing.T) {
	t.Parallel()
	gone, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := startNATS(t, &server.Options{Username: "ann", Password: "a/b,c"})
	must(t, gone.Close())
	conn, err := Hub{URL: "nats://ann:a%2Fb%2Cc@" + gone.Addr().String() + "," + address}.connect("test")
	must(t, err)
	conn.Close()
	_, err = Hub{URL: "ann:wrong@" + address}.connect("test")
	wantError(t, err, "Check the user and password")
}

func TestACredsFileAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		must(t, err)
		public, err := pair.PublicKey()
		must(t, err)
		return pair, public
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	accountToken, err := jwt.NewAccountClaims(accountID).Encode(operator)
	must(t, err)
	userToken, err := jwt.NewUserClaims(userID).Encode(account)
	must(t, err)
	seed, err := user.Seed()
	must(t, err)
	creds, err := jwt.FormatUserConfig(userToken, seed)
	must(t, err)
	path := filepath.Join(t.TempDir(), "user.creds")
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(creds), "\n", "\r\n")), 0o600))
	accounts := &server.MemAccResolver{}
	must(t, accounts.Store(accountID, accountToken))

	hub := Hub{URL: startNATS(t, &server.Options{TrustedKeys: []string{operatorID}, AccountResolver: accounts})}
	_, err = Claim(t.Context(), hub, 1)
	wantError(t, err, "Give --credentials")
	hub.Credentials = []string{path}
	startWorkersAt(t, hub, 1, sender.Caps{})
	f, err := Claim(t.Context(), hub, 1)
	must(t, err)
	f.Close()
}
