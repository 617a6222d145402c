package sqs_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/smithy-go/encoding/cbor"
)

// fakeAWS speaks the wire protocols of SQS (JSON) and CloudWatch (CBOR), for
// what moto cannot show: paging, denials, throttling and CloudWatch at all.
type fakeAWS struct {
	t      *testing.T
	url    string
	queues []string
	// refuse returns the error code for an action on a queue, or "".
	refuse func(action, queue string) string
	// status returns how a metric's query ends; nil means Complete.
	status func(metric string) string

	mu sync.Mutex
	// batches holds the number of queries in each fetch.
	batches  []int
	prefixes []string
	// accounts holds the AccountId of each query.
	accounts []string
}

// perMinute is each metric's value in every whole minute.
var perMinute = map[string]float64{
	"NumberOfMessagesSent": 60, "NumberOfMessagesDeleted": 30, "NumberOfEmptyReceives": 6, "ApproximateAgeOfOldestMessage": 42,
}

// start serves until the test ends. A queue has 7 messages, or none if its name says empty.
func (f *fakeAWS) start(t *testing.T) *fakeAWS {
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.t, f.url = t, server.URL
	return f
}

func (f *fakeAWS) queueURL(name string) string { return f.url + "/123456789012/" + name }

func (f *fakeAWS) refusal(action, queue string) string {
	if f.refuse == nil {
		return ""
	}
	return f.refuse(action, queue)
}

func (f *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if strings.HasSuffix(r.URL.Path, "/operation/GetMetricData") {
		f.getMetricData(w, body)
		return
	}
	var input struct {
		QueueURL, QueueNamePrefix, NextToken string
		MaxResults                           int
	}
	if err := json.Unmarshal(body, &input); err != nil {
		f.t.Error(err)
	}
	action, name := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."), input.QueueURL[strings.LastIndex(input.QueueURL, "/")+1:]
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.Header().Set("X-Amzn-Requestid", strconv.FormatInt(time.Now().UnixNano(), 10))
	switch code := f.refusal(action, name); {
	case code != "":
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type":"com.amazonaws.sqs#`+code+`","message":"the text of AWS, with a token"}`)
	case action == "ListQueues":
		f.listQueues(w, input.QueueNamePrefix, input.NextToken, input.MaxResults)
	case action == "GetQueueAttributes":
		ready := "7"
		if strings.Contains(name, "empty") {
			ready = "0"
		}
		_, _ = io.WriteString(w, `{"Attributes":{"ApproximateNumberOfMessages":"`+ready+`","ApproximateNumberOfMessagesNotVisible":"0"}}`)
	default:
		f.t.Errorf("the exporter called %s", action)
	}
}

func (f *fakeAWS) listQueues(w io.Writer, prefix, token string, maxResults int) {
	f.mu.Lock()
	f.prefixes = append(f.prefixes, prefix)
	f.mu.Unlock()
	const pageSize = 50 // SQS may give fewer than were asked for.
	names := slices.DeleteFunc(slices.Clone(f.queues), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	from, _ := strconv.Atoi(token)
	var output struct {
		QueueUrls []string
		NextToken string `json:",omitempty"`
	}
	for _, name := range names[from:min(from+pageSize, len(names))] {
		output.QueueUrls = append(output.QueueUrls, f.queueURL(name))
	}
	if maxResults > 0 && from+pageSize < len(names) {
		output.NextToken = strconv.Itoa(from + pageSize)
	}
	if err := json.NewEncoder(w).Encode(output); err != nil {
		f.t.Log(err)
	}
}

// getMetricData answers in two pages, newest first. The newest minute is still filling.
func (f *fakeAWS) getMetricData(w http.ResponseWriter, body []byte) {
	w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
	w.Header().Set("Content-Type", "application/cbor")
	if code := f.refusal("GetMetricData", ""); code != "" {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(cbor.Encode(cbor.Map{"__type": cbor.String("com.amazonaws.cloudwatch#" + code)}))
		return
	}
	input, err := cbor.Decode(body)
	if err != nil {
		f.t.Error(err)
		return
	}
	end, _ := cbor.AsTime(field[cbor.Value](input, "EndTime"))
	queries, lastPage := field[cbor.List](input, "MetricDataQueries"), field[cbor.String](input, "NextToken") != ""
	output, minutesAgo := cbor.Map{}, []int{3, 4}
	if !lastPage {
		output["NextToken"], minutesAgo = cbor.String("more"), []int{1, 2}
		f.mu.Lock()
		f.batches = append(f.batches, len(queries))
		for _, query := range queries {
			f.accounts = append(f.accounts, string(field[cbor.String](query, "AccountId")))
		}
		f.mu.Unlock()
	}
	var results cbor.List
	for _, query := range queries {
		metric, status := string(field[cbor.String](query, "MetricStat", "Metric", "MetricName")), "Complete"
		if !lastPage {
			status = "PartialData"
		} else if f.status != nil {
			status = f.status(metric)
		}
		var times, values cbor.List
		for _, ago := range minutesAgo {
			value := perMinute[metric]
			if ago == 1 {
				value = 1
			}
			times = append(times, &cbor.Tag{ID: 1, Value: cbor.Float64(end.Add(time.Duration(-ago) * time.Minute).Unix())})
			values = append(values, cbor.Float64(value))
		}
		results = append(results, cbor.Map{"Id": field[cbor.String](query, "Id"), "StatusCode": cbor.String(status), "Timestamps": times, "Values": values})
	}
	output["MetricDataResults"] = results
	_, _ = w.Write(cbor.Encode(output))
}

func field[T cbor.Value](value cbor.Value, path ...string) T {
	for _, key := range path {
		object, _ := value.(cbor.Map)
		value = object[key]
	}
	typed, _ := value.(T)
	return typed
}
