package s3

import (
	"crypto/md5"
	"encoding/base64"
	"strconv"
	"strings"

	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

const customerKeySetting = "AWS_SSE_CUSTOMER_KEY_BASE64"

// headers are those that the settings add to requests.
type headers struct {
	// all go with every request, and contents with those that read or write an object's bytes.
	all, contents map[string]string
	// creation goes with the request that begins an object, and copySource with one that copies from another.
	creation, copySource map[string]string
}

// readHeaders reads the settings for requester-pays and encryption, which have the names that delta-rs gave them.
func readHeaders(config object.Config) (headers, error) {
	const encryption = "x-amz-server-side-encryption"
	h := headers{map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}}
	if config.IsOn("AWS_REQUEST_PAYER") || strings.EqualFold(config.Get("AWS_REQUEST_PAYER"), "requester") {
		h.all["x-amz-request-payer"] = "requester"
	}
	kind := config.Get("AWS_SERVER_SIDE_ENCRYPTION")
	kmsKey, customerKey := config.Get("AWS_SSE_KMS_KEY_ID"), config.Get(customerKeySetting)
	if kind == "" && kmsKey != "" {
		kind = "aws:kms"
	} else if kind == "" && customerKey != "" {
		kind = "sse-c"
	}
	usesKMS := kind == "aws:kms" || kind == "aws:kms:dsse"
	switch {
	case kmsKey != "" && !usesKMS || customerKey != "" && kind != "sse-c":
		return h, errs.Usage.Errorf("AWS_SSE_KMS_KEY_ID needs AWS_SERVER_SIDE_ENCRYPTION to be aws:kms, and %s "+
			"needs it to be sse-c; it is %q", customerKeySetting, kind)
	case kind == "sse-c":
		key, err := base64.StdEncoding.DecodeString(customerKey)
		if err != nil || len(key) != 32 {
			return h, errs.Usage.Errorf("%s must be a key of 256 bits, in base64", customerKeySetting)
		}
		for field, value := range map[string]string{"algorithm": "AES256", "key": customerKey, "key-md5": md5Of(key)} {
			h.contents[encryption+"-customer-"+field] = value
			h.copySource["x-amz-copy-source-server-side-encryption-customer-"+field] = value
		}
	case kind == "AES256" || usesKMS:
		h.creation[encryption] = kind
		if kmsKey != "" {
			h.creation[encryption+"-aws-kms-key-id"] = kmsKey
		}
	case kind != "":
		return h, errs.Usage.Errorf("AWS_SERVER_SIDE_ENCRYPTION is %q; use AES256, aws:kms, aws:kms:dsse or sse-c",
			kind)
	}
	if config.Get("AWS_SSE_BUCKET_KEY_ENABLED") != "" {
		h.creation[encryption+"-bucket-key-enabled"] = strconv.FormatBool(config.IsOn("AWS_SSE_BUCKET_KEY_ENABLED"))
	}
	return h, nil
}

func md5Of(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}
