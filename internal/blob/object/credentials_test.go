package object

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// login gives tokens that last an hour, unless it is down.
type login struct {
	issued int
	down   bool
}

func (l *login) provider() Provider {
	return Provider{Name: "the login", Ambient: true, Fetch: func(context.Context) (Credentials, error) {
		if l.down {
			return Credentials{}, errors.New("it is down")
		}
		l.issued++
		return Credentials{BearerToken: fmt.Sprint("token-", l.issued), Expires: time.Now().Add(time.Hour)}, nil
	}}
}

func TestCredentialsAreRenewedBeforeTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &login{}
		keychain := NewKeychain("Cloud", l.provider())
		for _, step := range []struct {
			after time.Duration
			down  bool
			want  string
		}{
			{0, false, "token-1"},
			{50 * time.Minute, false, "token-1"},
			{7 * time.Minute, false, "token-2"},
			{57 * time.Minute, true, "token-2"},
			{4 * time.Minute, true, "no Cloud credentials from the login: it is down"},
			{0, false, "token-3"},
		} {
			time.Sleep(step.after)
			l.down = step.down
			credentials, err := keychain.Get(t.Context())
			got := credentials.BearerToken
			if err != nil {
				got = err.Error()
			}
			if got != step.want {
				t.Errorf("%+v: got %s", step, got)
			}
		}
	})
}

func TestAFailedSearchIsExplainedAndNotKeptForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &login{down: true}
		s := &store{Service: &Service{Keychain: NewKeychain("Cloud", Unset("KEY"), l.provider())}}
		request := func() error {
			if held, _ := s.Keychain.held(); held.Anonymous() {
				return Refusal(&http.Response{StatusCode: http.StatusForbidden}, "", "")
			}
			return nil
		}
		const want = "the server answered 403 Forbidden; no Cloud credentials were found; " +
			"tried KEY (not set), the login (it is down)"
		if err := s.retry(t.Context(), request); fmt.Sprint(err) != want {
			t.Errorf("got %v", err)
		}
		l.down = false
		time.Sleep(searchAgainAfter)
		if err := s.retry(t.Context(), request); err != nil {
			t.Errorf("once the login is back: %v", err)
		}
	})
}

func TestSecretsAreHidden(t *testing.T) {
	var secrets Secrets
	secrets.Add("hush/1+")
	secrets.AddQuery("sv=2020&sig=hush%2B2")
	got := secrets.Hide("a hush/1+ hush%2F1%2B\n\x1b hush+2 " +
		"https://h/p?k=hush http://me:hush@h SharedKey me:hush= sig=hush")
	if want := "a *** *** *** https://h/p?*** http://***@h SharedKey me:*** sig=***"; got != want {
		t.Errorf("got %s", got)
	}
}
