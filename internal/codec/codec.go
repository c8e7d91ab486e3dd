// Package codec reads, writes and compares API objects as the JSON that they stand for. It is the fast path beside
// encoding/json, sigs.k8s.io/json, reflect.DeepEqual, and apimachinery's equality.Semantic and unstructured converter:
// it gives their results, and hands them whatever is unusual.
//
// Most of a Pod's 250 fields are empty, and reflection spends its time on finding that out. So each Go type is
// studied once, and its fields are then reached by their offsets. The libraries take twice as long to read and write
// a Pod (BenchmarkFastPath). Start reading at shape.go.
package codec
