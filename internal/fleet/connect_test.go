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
	"benchmatrix/internal/testbed"
)

func TestAPasswordServesEveryNode(t *testing.T) {
	t.Parallel()
	gone, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	address := startNATS(t, &server.Options{Username: "ann", Password: "a/b,c"})
	testbed.Must(t, gone.Close())
	conn, err := Hub{URL: "nats://ann:a%2Fb%2Cc@" + gone.Addr().String() + "," + address}.connect("test")
	testbed.Must(t, err)
	conn.Close()
	_, err = Hub{URL: "ann:wrong@" + address}.connect("test")
	wantError(t, err, "Check the user and password")
}

func TestACredsFileAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		testbed.Must(t, err)
		public, err := pair.PublicKey()
		testbed.Must(t, err)
		return pair, public
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	accountToken, err := jwt.NewAccountClaims(accountID).Encode(operator)
	testbed.Must(t, err)
	userToken, err := jwt.NewUserClaims(userID).Encode(account)
	testbed.Must(t, err)
	seed, err := user.Seed()
	testbed.Must(t, err)
	creds, err := jwt.FormatUserConfig(userToken, seed)
	testbed.Must(t, err)
	path := filepath.Join(t.TempDir(), "user.creds")
	testbed.Must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(creds), "\n", "\r\n")), 0o600))
	accounts := &server.MemAccResolver{}
	testbed.Must(t, accounts.Store(accountID, accountToken))

	hub := Hub{URL: startNATS(t, &server.Options{TrustedKeys: []string{operatorID}, AccountResolver: accounts})}
	_, err = Claim(t.Context(), hub, 1)
	wantError(t, err, "Give --credentials")
	hub.Credentials = []string{path}
	startWorkersAt(t, hub, 1, sender.Caps{})
	f, err := Claim(t.Context(), hub, 1)
	testbed.Must(t, err)
	f.Close()
}
