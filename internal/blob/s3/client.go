// Package s3 is the bucket of Amazon S3, and of the servers that speak its protocol.
package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

const (
	defaultRegion = "us-east-1"
	maxParts      = 10_000
	// metadataTimeout bounds the search for an instance's role, which on any other machine finds nothing.
	metadataTimeout = 3 * time.Second
)

// Open returns the bucket of a name. It makes no request.
func Open(ctx context.Context, name string, config object.Config) (*object.Service, error) {
	settings, keychain, err := logIn(ctx, config)
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name, keychain: keychain}
	attempts, attemptsErr := config.Attempts("AWS_MAX_ATTEMPTS")
	transport, transportErr := newTransport(settings, config)
	b.headers, err = readHeaders(config)
	if err := cmp.Or(attemptsErr, transportErr, err); err != nil {
		return nil, err
	}
	region := settings.Region
	b.region.Store(&region)
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		if endpoint := config.Get("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.Region = region
		o.UsePathStyle = o.BaseEndpoint != nil && !config.IsOn("AWS_VIRTUAL_HOSTED_STYLE_REQUEST")
		o.Credentials = aws.CredentialsProviderFunc(b.credentials)
		o.HTTPClient = object.NewClient(transport)
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Many servers lack the newer checksums, and waiting for "100 Continue" costs a round trip.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
		o.APIOptions = append(o.APIOptions, dropAcceptEncoding)
	})
	return &object.Service{
		Bucket: b, URLs: []string{"s3a://" + name, "s3://" + name, "s3n://" + name}, Keychain: b.keychain,
		Attempts: cmp.Or(attempts, settings.RetryMaxAttempts), MaxParts: maxParts,
		CopiesParts: true, ProbeConditions: true, ListsFromName: !b.isDirectoryBucket(),
	}, nil
}

// Keychain returns the credentials and the region for another service of AWS, found as those of a bucket are.
func Keychain(ctx context.Context, config object.Config) (_ *object.Keychain, region string, _ error) {
	settings, keychain, err := logIn(ctx, config)
	return keychain, settings.Region, err
}

func logIn(ctx context.Context, config object.Config) (aws.Config, *object.Keychain, error) {
	settings, providers, err := loadSettings(ctx, config)
	keychain := object.NewKeychain("AWS", providers...)
	keychain.Add(config.Get("AWS_ACCESS_KEY_ID"), config.Get("AWS_SECRET_ACCESS_KEY"),
		config.Get("AWS_SESSION_TOKEN"), config.Get(customerKeySetting))
	if err != nil {
		return settings, nil, errs.Usage.Errorf("the AWS settings cannot be used: %s", keychain.Hide(err.Error()))
	}
	settings.Region = cmp.Or(config.Get("AWS_REGION", "AWS_DEFAULT_REGION"), settings.Region, defaultRegion)
	return settings, keychain, nil
}

// loadSettings leaves the SDK's files and chain alone if the caller gives credentials.
func loadSettings(ctx context.Context, config object.Config) (aws.Config, []object.Provider, error) {
	config = config.Unmixed("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE")
	if caller, ok := config.Caller(); ok {
		return aws.Config{}, []object.Provider{caller}, nil
	}
	if config.IsOn("AWS_SKIP_SIGNATURE") {
		return aws.Config{}, []object.Provider{object.Fixed("AWS_SKIP_SIGNATURE", object.Credentials{})}, nil
	}
	if config.Gives("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") {
		keys := object.Credentials{
			AccessKeyID: config.Get("AWS_ACCESS_KEY_ID"), SecretAccessKey: config.Get("AWS_SECRET_ACCESS_KEY"),
			SessionToken: config.Get("AWS_SESSION_TOKEN"),
		}
		if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
			return aws.Config{}, nil, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together")
		}
		return aws.Config{}, []object.Provider{object.Fixed(keysName, keys)}, nil
	}
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.Nop{}),
		awsconfig.WithSharedConfigProfile(config.Settings["AWS_PROFILE"]))
	if err != nil {
		return settings, nil, err
	}
	return settings, providersOf(settings, config), nil
}

const keysName = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

// providersOf names the provider that the SDK has chosen.
func providersOf(settings aws.Config, config object.Config) []object.Provider {
	fetch := func(ctx context.Context) (object.Credentials, error) { return retrieve(ctx, settings.Credentials) }
	profile := fmt.Sprintf("the profile %q", cmp.Or(config.Get("AWS_PROFILE"), "default"))
	switch {
	case aws.IsCredentialsProvider(settings.Credentials, (*ec2rolecreds.Provider)(nil)): // the end of the SDK's chain
		role := func(ctx context.Context) (object.Credentials, error) {
			if config.IsOn("AWS_EC2_METADATA_DISABLED") {
				return object.Credentials{}, errors.New("turned off by AWS_EC2_METADATA_DISABLED")
			}
			ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
			defer cancel()
			return fetch(ctx)
		}
		return []object.Provider{
			object.Unset(keysName), object.Unset(profile), object.Unset("AWS_WEB_IDENTITY_TOKEN_FILE"),
			object.Unset("a container's role"), {Name: "the instance's role", Fetch: role, Ambient: true},
		}
	case config.Get("AWS_ACCESS_KEY_ID") != "":
		return []object.Provider{{Name: keysName, Fetch: fetch}}
	}
	variable, _ := config.Lookup("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI")
	return []object.Provider{{Name: cmp.Or(variable, profile), Fetch: fetch}}
}

func retrieve(ctx context.Context, provider aws.CredentialsProvider) (object.Credentials, error) {
	if cache, ok := provider.(*aws.CredentialsCache); ok {
		cache.Invalidate()
	}
	found, err := provider.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		err = errors.New("credential_process failed") // its own error quotes what the process printed
	}
	return object.Credentials{
		AccessKeyID: found.AccessKeyID, SecretAccessKey: found.SecretAccessKey, SessionToken: found.SessionToken,
		Expires: found.Expires,
	}, err
}

// credentials hands the keychain's to the SDK.
func (b *bucket) credentials(ctx context.Context) (aws.Credentials, error) {
	held, err := b.keychain.Get(ctx)
	return aws.Credentials{
		AccessKeyID: held.AccessKeyID, SecretAccessKey: held.SecretAccessKey, SessionToken: held.SessionToken,
	}, err
}

// newTransport trusts the certificates of AWS_CA_BUNDLE, or else those that the profile names.
func newTransport(settings aws.Config, config object.Config) (*http.Transport, error) {
	transport := object.NewTransport()
	if bundle := config.Get("AWS_CA_BUNDLE"); bundle != "" {
		pem, err := os.ReadFile(bundle)
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if err != nil || !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errs.Usage.Errorf("AWS_CA_BUNDLE names %s, which is not a file of certificates", bundle)
		}
	} else if client, ok := settings.HTTPClient.(*awshttp.BuildableClient); ok {
		if own := client.GetTransport().TLSClientConfig; own != nil && own.RootCAs != nil {
			transport.TLSClientConfig = own
		}
	}
	return transport, nil
}

// dropAcceptEncoding keeps the SDK from signing that header, which Google's server and some proxies rewrite.
func dropAcceptEncoding(stack *middleware.Stack) error {
	_, _ = stack.Finalize.Remove("DisableAcceptEncodingGzip") // an operation may lack it
	return nil
}
