package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/errs"
)

// setUpLogin reads only the user's properties, since a server must not choose where a secret is sent.
func (s *Service) setUpLogin(ctx context.Context, p Properties) error {
	s.keychain = object.NewKeychain("catalog")
	id, secret, hasID := strings.Cut(p["credential"], ":")
	if !hasID {
		id, secret = "", id
	}
	client := oauthClient{id: id, secret: secret, url: cmp.Or(p["oauth2-server-uri"], s.url+"/v1/oauth/tokens")}
	client.form = Properties{"audience": p["audience"], "resource": p["resource"]}
	client.form["scope"] = cmp.Or(p["scope"], "catalog")
	switch kind := strings.ToLower(p.first("auth.type", "rest.auth.type")); {
	case kind == "noop", kind == "none":
		client.secret = ""
	case kind == "basic":
		password := p.first("auth.basic.password", "rest.auth.basic.password")
		pair := p.first("auth.basic.username", "rest.auth.basic.username") + ":" + password
		s.basic, client.secret = base64.StdEncoding.EncodeToString([]byte(pair)), ""
		s.secrets.Add(password, s.basic)
	case kind == "oauth2" && p["auth.oauth2.client_secret"] != "":
		client = oauthClient{
			id: p["auth.oauth2.client_id"], secret: p["auth.oauth2.client_secret"], url: p["auth.oauth2.token_url"],
			form: Properties{"scope": p["auth.oauth2.scope"]}, usesHeader: true,
		}
	case kind != "" && kind != "oauth2" && kind != "legacyoauth2" && kind != "sigv4":
		return errs.Unsupported.Errorf("the catalog's auth.type is %q, which is not supported; "+
			"put a token in %s", kind, tokenVariable)
	case p["token"] != "" && client.secret == "":
		token := object.Credentials{BearerToken: strings.TrimSpace(p["token"])}
		s.keychain = object.NewKeychain("catalog", object.Fixed("the token", token))
	}
	if client.secret != "" {
		if err := object.CheckEndpoint("the catalog's OAuth2 server", strings.Split(client.url, "?")[0]); err != nil {
			return err
		}
		s.secrets.Add(client.secret)
		fetch := func(ctx context.Context) (object.Credentials, error) { return s.fetchToken(ctx, client) }
		s.keychain = object.NewKeychain("catalog", object.Provider{Name: "OAuth2", Fetch: fetch})
	}
	return s.setUpSigV4(ctx, p)
}

// oauthClient logs in with OAuth2's client credentials.
type oauthClient struct {
	id, secret, url string
	form            Properties
	// usesHeader sends the id and secret as a basic login, rather than in the form.
	usesHeader bool
}

func (s *Service) fetchToken(ctx context.Context, client oauthClient) (object.Credentials, error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	fields := overlay(client.form)
	if client.usesHeader {
		login := base64.StdEncoding.EncodeToString([]byte(client.id + ":" + client.secret))
		s.secrets.Add(login)
		header.Set("Authorization", "Basic "+login)
	} else {
		fields["client_id"], fields["client_secret"] = client.id, client.secret
	}
	for name, value := range fields {
		if value != "" {
			form.Set(name, value)
		}
	}
	if strings.HasPrefix(client.url, s.given+"/") { // Polaris, for one, picks its realm by a header
		for name, values := range headersOf(s.users) {
			if header[name] == nil {
				header[name] = values
			}
		}
	}
	var reply struct {
		Token   string      `json:"access_token"`
		Seconds json.Number `json:"expires_in"`
	}
	err := s.retry(ctx, func() error {
		request, err := newRequest(ctx, http.MethodPost, client.url, header, []byte(form.Encode()))
		if err != nil {
			return err
		}
		return s.exchange(request, &reply)
	})
	if err == nil && reply.Token == "" {
		err = errors.New("the reply has no access_token")
	}
	token := object.Credentials{BearerToken: reply.Token}
	if seconds, _ := reply.Seconds.Int64(); seconds > 0 {
		token.Expires = time.Now().Add(time.Duration(min(seconds, 1<<31)) * time.Second)
	}
	return token, err
}

// sigV4 signs requests for a catalog of AWS.
type sigV4 struct {
	keychain        *object.Keychain
	service, region string
}

// setUpSigV4 needs no properties for the endpoints of Glue and S3 Tables, whose hosts say it all.
func (s *Service) setUpSigV4(ctx context.Context, p Properties) error {
	service, region := awsServiceOf(s.url)
	isAsked := p.isOn("rest.sigv4-enabled") || strings.EqualFold(p.first("auth.type", "rest.auth.type"), "sigv4")
	if !isAsked && (service == "" || p["rest.sigv4-enabled"] != "") {
		return nil
	}
	keychain, usual, err := stores.AWSKeychain(ctx, object.Config{Settings: settingsOf(p, signingSettings)})
	s.sigV4 = &sigV4{
		keychain: keychain, service: cmp.Or(p["rest.signing-name"], service, "execute-api"),
		region: cmp.Or(p["rest.signing-region"], region, usual),
	}
	return err
}

func awsServiceOf(endpoint string) (service, region string) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return "", ""
	}
	rest, isAWS := strings.CutSuffix(strings.TrimSuffix(u.Hostname(), ".cn"), ".amazonaws.com")
	service, region, _ = strings.Cut(rest, ".")
	if !isAWS || service != "glue" && service != "s3tables" || strings.Contains(region, ".") {
		return "", ""
	}
	return service, region
}

// authorize logs a request in, with a table's own token if there is one.
func (s *Service) authorize(request *http.Request, body []byte, tableToken string) error {
	held, err := s.keychain.Get(request.Context())
	if err != nil {
		return err
	}
	if token := cmp.Or(tableToken, held.BearerToken); token != "" {
		s.secrets.Add(token)
		request.Header.Set("Authorization", "Bearer "+token)
	} else if s.basic != "" {
		request.Header.Set("Authorization", "Basic "+s.basic)
	}
	if s.sigV4 == nil {
		return nil
	}
	keys, err := s.sigV4.keychain.Get(request.Context())
	if err != nil {
		return err
	}
	if keys.Anonymous() {
		return errs.Usage.Errorf("the catalog at %s needs AWS credentials to sign with, and none were found; "+
			"set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", s.url)
	}
	s.secrets.Add(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
	if login := request.Header.Get("Authorization"); login != "" { // where Iceberg's Java client moves it
		request.Header.Set("Original-Authorization", login)
	}
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", hash)
	credentials := aws.Credentials{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
	}
	return v4.NewSigner().SignHTTP(
		request.Context(), credentials, request, hash, s.sigV4.service, s.sigV4.region, time.Now())
}

// loginAdvice says what to do about a request that was not let in.
func (s *Service) loginAdvice(ctx context.Context) string {
	if s.sigV4 != nil {
		return "check what the AWS credentials may do; the request was signed for " +
			s.sigV4.service + " in " + s.sigV4.region
	}
	if held, _ := s.keychain.Get(ctx); held.Anonymous() && s.basic == "" {
		return "put a token in " + tokenVariable + ", or CLIENT_ID:SECRET in " + credentialVariable
	}
	return "check the catalog's token or credential, and what it may do"
}
