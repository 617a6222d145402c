package kafka

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// The values of a URL's sasl.
const (
	saslPlain    = "plain"
	saslSCRAM256 = "scram-sha-256"
	saslSCRAM512 = "scram-sha-512"
	saslIAM      = "aws-msk-iam"
)

func (c connector) checkLogin() error {
	switch c.mechanism {
	case "":
	case saslPlain, saslSCRAM256, saslSCRAM512:
		if c.login.Password == "" {
			return errors.New("expected a user and a password to go with sasl")
		}
	case saslIAM:
		if !c.encrypted || c.login.Username != "" {
			return errors.New("expected kafkas:// and no user with sasl=" + saslIAM)
		}
	default:
		return errors.New("expected sasl to be plain, scram-sha-256, scram-sha-512 or aws-msk-iam")
	}
	return nil
}

// mechanisms returns the ways to log in, of which the client takes the first that the broker offers.
func (c connector) mechanisms(ctx context.Context) ([]sasl.Mechanism, error) {
	hashed := scram.Auth{User: c.login.Username, Pass: c.login.Password}
	open := plain.Auth{User: c.login.Username, Pass: c.login.Password}.AsMechanism()
	switch {
	case c.mechanism == saslIAM:
		return iam(ctx)
	case c.mechanism == saslPlain:
		return []sasl.Mechanism{open}, nil
	case c.mechanism == saslSCRAM256:
		return []sasl.Mechanism{hashed.AsSha256Mechanism()}, nil
	case c.mechanism == saslSCRAM512:
		return []sasl.Mechanism{hashed.AsSha512Mechanism()}, nil
	case c.login.Username == "":
		return nil, nil
	case c.encrypted:
		return []sasl.Mechanism{hashed.AsSha512Mechanism(), hashed.AsSha256Mechanism(), open}, nil
	}
	// The password goes out in the clear only where the URL asks for that.
	return []sasl.Mechanism{hashed.AsSha512Mechanism(), hashed.AsSha256Mechanism()}, nil
}

func iam(ctx context.Context) ([]sasl.Mechanism, error) {
	noIdentity := source.Fail(reading.ReasonDenied, "give Weir's service account a role, or set the AWS_ variables", "no AWS credentials can be had")
	loaded, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, noIdentity
	}
	return []sasl.Mechanism{aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		keys, err := loaded.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Auth{}, noIdentity
		}
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: clientID}, nil
	})}, nil
}
