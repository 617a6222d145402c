package trace

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// rangeOf is a range query's answer with one series, a value a minute.
func rangeOf(labels string, values ...string) string {
	var samples []string
	for i, value := range values {
		samples = append(samples, fmt.Sprintf("[%d,%q]", 1777881600+60*i, value))
	}
	return `{"status":"success","data":{"resultType":"matrix","result":[{"metric":` + labels + `,"values":[` + strings.Join(samples, ",") + `]}]}}`
}

func TestReadSaysHowItTookTheFile(t *testing.T) {
	const want = `times from "minute" in units of 1m0s, and "sent" as counts, a row every 5m0s: 7 messages in 10m0s`
	if _, how, err := Read(strings.NewReader("minute,sent\n0,3\n5,4\n"), Format{}); err != nil || how != want {
		t.Errorf("got %q, %v", how, err)
	}
}

func TestReadTakesCommonExports(t *testing.T) {
	want := Trace{{0, 60, 12}, {60, 60, 1500}, {120, 60, 2.5}}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("second\tmessages\r\n0\t12\r\n60\t1500\r\n120\t2.5\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":                           "second,messages\n0,12\n60,1500\n120,2.5\n",
		"no header":                       "0,12\n60,1500\n120,2.5",
		"spaces":                          "0   12\n60  1500\n120 2.5\n",
		"utf-16":                          utf16,
		"excel":                           "\ufeffsep=;\r\nOrders, March\r\n;\r\nTime;Count;\r\n01.03.2024 08:00;12;\r\n01.03.2024 08:01;1500;\r\n01.03.2024 08:02;2,5;\r\n",
		"grafana":                         "\"Time\",\"sum(increase(orders[1m]))\"\n1709280000000,12\n1709280060000,1500\n1709280120000,2.5\n",
		"newest first":                    "timestamp,value\n2024-03-01T09:02:00+01:00,2.5\n2024-03-01T08:01:00Z,1.5e3\n2024-03-01 08:00:00.000,12\n",
		"other columns":                   "# export\n,queue,messages,minute\n0,a,12,5\n1,a,1500,6\n2,a,2.5,7\n",
		"times of day":                    "time,count\n08:00:00,12\n08:01:00,1500\n08:02:00,2.5\n",
		"a 12-hour clock":                 "time,count\n11:59:00 AM,12\n12:00:00 PM,1500\n12:01:00 PM,2.5\n",
		"compact dates":                   "time,count\n20260131235900,12\n20260201000000,1500\n20260201000100,2.5\n",
		"# header":                        "# minute,messages\n0,12\n1,1500\n2,2.5\n",
		"# prose":                         "# by the minute, all queues\n0,12\n60,1500\n120,2.5\n",
		"like dates":                      "second,messages\n20260101,12\n20260161,1500\n20260221,2.5\n",
		"minutes that are Unix time":      "minute,messages\n1777881600,12\n1777881660,1500\n1777881720,2.5\n",
		"a gauge beside the count":        "time,published,consumers\n0,12,1\n60,1500,2\n120,2.5,3\n",
		"a unit in brackets":              "time (min),messages\n0,12\n1,1500\n2,2.5\n",
		"hours and minutes":               "time,count\n08:00,12\n08:01,1500\n08:02,2.5\n",
		"a date and a time":               "date,time,count\n2026-05-04,23:59,12\n2026-05-05,00:00,1500\n2026-05-05,00:01,2.5\n",
		"a last row cut short":            "time,count\n0,12\n60,1500\n120,2\n122,0.5\n",
		"two producers":                   "time,pod,count\n0,a,6\n1,b,6\n60,a,500\n61,b,1000\n120,a,2\n121,b,0.5\n",
		"a remark":                        "time,note,count\n0,\"a sale, at last\",12\n60,,1500\n120,x,2.5\n",
		"a counter":                       rangeOf(`{"__name__":"orders_total"}`, "100", "112", "1612", "2.5"),
		"observations":                    `{"spec":{},"second":7,"arrived":0} {"second":67,"arrived":12} {"second":127,"arrived":1512,"arrivalsPerMinute":2.5} {"second":187}`,
		"a count word in the time's name": "messages,arrival_time\n12,0\n1500,60\n2.5,120\n",
		"names run together":              "msgcount,discount,starttime\n12,1,0\n1500,2,60\n2.5,3,120\n",
		"a count that names its interval": "time,count_per_1m\n0,12\n60,1500\n120,2.5\n",
		"old mac newline":                 "second,messages\r0,12\r60,1500\r120,2.5\r",
	} {
		got, _, err := Read(strings.NewReader(text), Format{})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestReadOtherLayouts(t *testing.T) {
	for text, c := range map[string]struct {
		columns Format
		want    Trace
	}{
		"sent\ttime\n3\t0\n4\t10\n5\t500\n":                       {want: Trace{{0, 10, 3}, {10, 10, 4}, {500, 10, 5}}},
		"2024-03-01 08:00:00\n2024-03-01 08:00:07\n":              {want: Trace{{0, 0, 1}, {7, 0, 1}}},
		"day,hour,messages\n2026-05-04,23,1\n2026-05-05,0,2\n":    {want: Trace{{0, 3600, 1}, {3600, 3600, 2}}},
		"time (h),messages\n0,1\n1,2\n":                           {want: Trace{{0, 3600, 1}, {3600, 3600, 2}}},
		"messages,date\n1,45352.333333\n2,45352.334028\n":         {Format{Unit: 24 * time.Hour}, Trace{{0, 60, 1}, {60, 60, 2}}},
		"messages,offset\n1,0\n2,60\n":                            {Format{Time: "offset"}, Trace{{0, 60, 1}, {60, 60, 2}}},
		"t,n\n0,1\n1,2\n":                                         {Format{Unit: time.Minute}, Trace{{0, 60, 1}, {60, 60, 2}}},
		"time,rps\n0,1\n60,2\n":                                   {Format{Values: PerSecond}, Trace{{0, 60, 60}, {60, 60, 120}}},
		"time,n\n0,1\n1,1\n60,2\n61,2\n":                          {Format{Interval: time.Minute}, Trace{{0, 60, 2}, {60, 60, 4}}},
		rangeOf(`{}`, "7", "3"):                                   {want: Trace{{0, 60, 7}, {60, 60, 3}}},
		rangeOf(`{}`, "0.5", "0.25"):                              {Format{Values: PerSecond}, Trace{{0, 60, 30}, {60, 60, 15}}},
		"time,orders,mail\n0,1,2\n5,3,4\n":                        {Format{Count: "Mail"}, Trace{{0, 5, 2}, {5, 5, 4}}},
		"time,bytes\n2024-03-01 08:00,900\n2024-03-01 08:01,80\n": {Format{Count: "none"}, Trace{{0, 0, 1}, {60, 0, 1}}},
	} {
		got, _, err := Read(strings.NewReader(text), c.columns)
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestReadNamesTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                               "no rows of data",
		"second,messages\n0,1\n\n60,many\n":                              `line 4: count "many" is not a number`,
		"second,messages\n0,1\n60,-4\n":                                  `line 3: count "-4" is negative`,
		"second,messages\n0,NaN\n":                                       `line 2: count "NaN" is not a number`,
		"second,messages\n0,1\n60\n":                                     `line 3: count "" is not a number`,
		"second,messages\n0,1\n60,1,500\n":                               "line 3: 3 columns, where the header has 2",
		"second,messages\n#REF!,1\n60,1\n":                               `line 2: time "#REF!"`,
		"second,messages\nnoon,1\n60,1\n":                                `line 2: time "noon"`,
		"second;messages\n0;1.500\n":                                     `line 2: count "1.500" could be thousands or a fraction`,
		"second,messages\n0,\"1,500\"\n":                                 "could be thousands or a fraction",
		"time,count\n01/02/2024 08:00,1\n":                               "line 2: time \"01/02/2024 08:00\" may have the day or the month first",
		"time,count\n0,1\n2024-03-01,1\n":                                "line 3: time \"2024-03-01\" is not a number",
		"time,orders,mail\n0,1,2\n":                                      "name it with --count-column",
		"time,messages per second\n0,1\n":                                "pass --values",
		"time,count\n45352.333,1\n45352.337,2\n":                         "day numbers",
		"time,message_id\n0,1001\n":                                      "does not look like a count",
		"time,weir_queue_arrivals_total\n0,5\n":                          "pass --values",
		"time,count\n23:59:00,1\n00:00:00,1\n":                           `line 3: time "00:00:00" may be on another day`,
		"time,count\n8h,1\n":                                             "a time of day such as 08:00:00",
		"time,messagesPerSecond\n0,2\n":                                  "pass --values",
		"time,msgs/min\n0,2\n":                                           "pass --values",
		"time,Requests / s\n0,2\n":                                       "pass --values",
		"time,cumulative messages\n0,2\n":                                "pass --values",
		"time,queue_depth\n0,2\n":                                        "does not look like a count",
		"id,created_at,total\n1,2026-05-04 08:00:00,9.99\n":              "--count-column none",
		"time,note,messages\n0,\"sale,1\n60,x,2\n120,\"y\",3\n":          "line 2: a quote is not closed",
		"time,count\n0,1\n1,1\n60,1\n61,1\n120,1\n121,1\n180,1\n181,1\n": "come in bunches",
		"date,time,count\n2026-05-04,8,1\n":                              "pass --time-unit",
		`{"status":"error","error":"bad query"}`:                         "bad query",
		`{"status":"success","warnings":["store is down"],"data":{"resultType":"matrix","result":[]}}`: "may be incomplete",
		`{"status":"success","data":{"resultType":"vector","result":[]}}`:                              "query_range",
		rangeOf(`{}`, "0.5", "0.25"):                                   "does not show its query",
		rangeOf(`{}`, "100", "170", "200"):                             "does not show its query",
		rangeOf(`{"__name__":"weir_queue_ready"}`, "1", "2"):           "is not a counter",
		rangeOf(`{}`, "1", "NaN"):                                      "is no count",
		`{"second":0,"ready":1}` + "\n" + `{"second":1,"ready":2}`:     "arrivals are unknown",
		`{"second":5,"arrived":1}` + "\n" + `{"second":1,"arrived":2}`: "goes back",
		"second\n0\n60\n120\n":                                         "evenly spaced times and no counts",
		"messages\n4\n9\n1\n":                                          "name it with --time-column",
		"messages,offset\n12,0\n15,60\n":                               "name it with --time-column",
		"messages_last_minute,n\n12,0\n15,60\n":                        "name it with --time-column",
		"12,0\n3,60\n40,120\n":                                         "does not rise as times do",
		"messages,date\n12,45352.333333\n15,45352.334028\n":            "day numbers",
		"messages,date\n12,45352\n15,45353\n":                          "day numbers",
		"minute,messages\n45352.333333,12\n45352.334028,15\n":          "day numbers",
		"time,messages\n0.333333,12\n0.334028,15\n":                    "day numbers",
		"time;count\n0;1 500\n":                                        "no thousands separator",
		`{"status":"success","isPartial":true}`:                        "isPartial",
		"\x1f\x8b\x08\x00\x00":                                         "not a text file",
	} {
		if _, _, err := Read(strings.NewReader(text), Format{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestHugeInputIsRefused(t *testing.T) {
	if _, _, err := Read(io.Reader(endless{}), Format{}); err == nil || !strings.Contains(err.Error(), "larger than 64 MiB") {
		t.Errorf("endless file: %v", err)
	}
	for want, huge := range map[string]Trace{"1e+12 messages": {{0, 1, 1e12}}, "days": {{0, 1, 1}, {1e9, 1, 1}}, "no message": {{0, 1, 0}}} {
		if _, err := huge.Arrivals(1, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestArrivalsKeepTheMeanOfAThinWindow(t *testing.T) {
	var thin Trace
	for minute := range 4000 {
		thin = append(thin, Interval{float64(60 * minute), 60, 10})
	}
	times, err := thin.Window(1000*time.Minute, 3000*time.Minute).Arrivals(0.03, 1)
	if err != nil {
		t.Fatal(err)
	}
	if last := times[len(times)-1]; math.Abs(float64(len(times))-600) > 60 || times[0] < 0 || last > 2000*60 {
		t.Errorf("%d arrivals from %v to %v, want about 600 within 2000 minutes", len(times), times[0], last)
	}
}

func TestAWindowTakesItsShareOfTheIntervalsThatItCuts(t *testing.T) {
	hourly := Trace{{0, 3600, 3600}, {3600, 3600, 7200}, {7200, 3600, 1}}
	want := Trace{{0, 600, 600}, {600, 1200, 2400}}
	if diff := cmp.Diff(want, hourly.Window(50*time.Minute, 80*time.Minute)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("second,messages\n0,12\n60,3\n")
	f.Add("Title\n;Time;Count\n;01.03.2024 08:00;2,5\n")
	f.Add("title\n,1\n")
	f.Add(rangeOf(`{}`, "2", "1"))
	f.Fuzz(func(t *testing.T, text string) {
		got, _, err := Read(strings.NewReader(text), Format{})
		if err != nil {
			return
		}
		for _, in := range got {
			if !(in.Start >= 0 && in.Length >= 0 && in.Messages >= 0) {
				t.Fatalf("interval %v", in)
			}
		}
	})
}
