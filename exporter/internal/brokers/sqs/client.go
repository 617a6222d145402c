package sqs

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	requestTimeout = 10 * time.Second
	width          = 8
	maxConnections = 32
	stallAfter     = time.Second
)

// clients talk to one region as one identity.
type clients struct {
	config    aws.Config
	sqs       *awssqs.Client
	transport *http.Transport
	// cloudWatch is made on first use.
	cloudWatch func() *cloudwatch.Client
	// caller is the account that STS told of at callerAskedAt. One fetch at a time uses them.
	caller        string
	callerAskedAt time.Time
}

func (*clients) Lost() bool { return false }

func (c *clients) Close() { c.transport.CloseIdleConnections() }

func (c connector) newClients(ctx context.Context, meter *source.Meter) (*clients, error) {
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(c.region),
		config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithLogger(logging.Nop{}),
		// Retries are ours, to keep them inside the budget and the request count.
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }),
	)
	if err != nil {
		return nil, source.Fail(reading.ReasonDenied, "check the AWS_ variables and the shared configuration files",
			"the AWS configuration cannot be loaded: %s", source.Quote(err.Error()))
	}
	loaded.Region = cmp.Or(loaded.Region, "us-east-1")
	// The loaded client knows of AWS_CA_BUNDLE.
	buildable, _ := loaded.HTTPClient.(*awshttp.BuildableClient)
	made := &clients{transport: cmp.Or(buildable, awshttp.NewBuildableClient()).GetTransport()}
	made.transport.MaxConnsPerHost, made.transport.MaxIdleConnsPerHost = maxConnections, width
	loaded.HTTPClient = limitedClient{made.transport}
	if c.emulated && loaded.BaseEndpoint == nil {
		loaded.BaseEndpoint = &c.endpoint
	}
	if c.role != "" {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), c.role, func(options *stscreds.AssumeRoleOptions) {
			options.RoleSessionName = "weir-exporter"
			if c.externalID != "" {
				options.ExternalID = &c.externalID
			}
		})
		loaded.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			meter.Count("AssumeRole")
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return role.Retrieve(ctx)
		}), func(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = time.Minute })
	}
	made.config = loaded
	made.cloudWatch = sync.OnceValue(func() *cloudwatch.Client { return cloudwatch.NewFromConfig(loaded) })
	made.sqs = awssqs.NewFromConfig(loaded, func(options *awssqs.Options) {
		// The SDK ignores a queue URL's host, which a FIPS or VPC endpoint was chosen for.
		if options.BaseEndpoint == nil && c.endpoint != "" {
			options.BaseEndpoint = &c.endpoint
			options.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateUnset
			options.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateUnset
		}
	})
	return made, nil
}

// limitedClient bounds the size of replies, and follows no redirect.
type limitedClient struct{ transport http.RoundTripper }

func (c limitedClient) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		// The SDK closes the body as the answer comes. Its WriteTo then fails, which drops the connection under that answer.
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		response.Body = source.LimitReply(response.Body)
	}
	return response, err
}

// signIn returns the clients once they have credentials.
func (s *region) signIn(ctx context.Context) (*clients, error) {
	clients, err := s.clients.Get(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := clients.config.Credentials.Retrieve(ctx); err != nil {
		return nil, s.explainCredentials(err)
	}
	return clients, nil
}

// call makes a request inside the budget and a deadline, and once more after a
// passing fault. Action is its name in IAM, such as sqs:ListQueues.
func call[T any](ctx context.Context, s *region, action, about string, do func(context.Context, *clients) (*T, error)) (*T, error) {
	_, name, _ := strings.Cut(action, ":")
	for again := false; ; again = true {
		if err := s.Meter.Spend(ctx, name); err != nil {
			return nil, err
		}
		clients, err := s.signIn(ctx)
		if err != nil {
			return nil, err
		}
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		answer, err := do(attempt, clients)
		late := attempt.Err() != nil
		if cancel(); err == nil {
			return answer, nil
		}
		if again || late || !passing(err) {
			return nil, s.explain(err, action, about)
		}
	}
}

// ownAccount asks STS, which takes no right, where nothing else tells. It is empty if that fails too.
func (s *region) ownAccount(ctx context.Context) string {
	c, err := s.signIn(ctx)
	if err != nil {
		return ""
	}
	credentials, _ := c.config.Credentials.Retrieve(ctx) // They are cached.
	if told := cmp.Or(s.account(credentials), c.caller); told != "" || s.emulated || time.Since(c.callerAskedAt) < time.Hour {
		return told
	}
	c.callerAskedAt = time.Now()
	identity, err := call(ctx, s, "sts:GetCallerIdentity", "the caller", func(ctx context.Context, c *clients) (*sts.GetCallerIdentityOutput, error) {
		return sts.NewFromConfig(c.config).GetCallerIdentity(ctx, nil)
	})
	if err == nil {
		c.caller = aws.ToString(identity.Account)
	}
	return c.caller
}

// account is the caller's own, or empty if nothing tells.
func (c connector) account(credentials aws.Credentials) string {
	role, _ := arn.Parse(c.role) // Without a role it is empty.
	return cmp.Or(role.AccountID, credentials.AccountID, os.Getenv("AWS_ACCOUNT_ID"))
}
