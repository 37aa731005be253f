package connect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers, from base.proto, commands.proto and relations.proto in Spark's spark/connect.
const (
	requestSession = 1 // of every request
	requestUser    = 2
	userID         = 1

	executePlan       = 3
	executeClientType = 4
	planRoot          = 1
	planCommand       = 2
	relationSQL       = 10
	sqlQuery          = 1
	commandSQL        = 5
	sqlCommandText    = 1

	configOperation = 3
	operationSet    = 1
	setPairs        = 1

	responseArrowBatch = 2
	arrowBatchData     = 2

	interruptType = 4
	interruptAll  = 1

	detailsErrorID = 3
	detailsErrors  = 2
	errorMessage   = 2

	// Of google.rpc.Status, google.protobuf.Any, google.rpc.ErrorInfo and a map entry.
	statusDetails = 3
	anyValue      = 2
	infoMetadata  = 3
	entryKey      = 1
	entryValue    = 2
)

// method is a call of the service. The numbers are those of its request's client_observed_server_side_session_id and
// of its response's server_side_session_id; zero if we have no use for them.
type method struct {
	name                           string
	observedSession, serverSession protowire.Number
}

var (
	executeMethod   = method{"ExecutePlan", 8, 15}
	configMethod    = method{"Config", 8, 4}
	interruptMethod = method{"Interrupt", 7, 3}
	detailsMethod   = method{"FetchErrorDetails", 5, 3}
	releaseMethod   = method{name: "ReleaseSession"}
)

// maxMessage is far above any answer to our statements, which is a few numbers and the metrics of a plan.
const maxMessage = 32 << 20

var errMalformed = errors.New("the answer is not Spark Connect")

// field encodes a text, or a message made of other fields.
func field[T string | []byte](number protowire.Number, content T) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), []byte(content))
}

func enumField(number protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), v)
}

// find returns the texts or messages at a path of field numbers. It stops at what is malformed.
func find(message []byte, path ...protowire.Number) (found [][]byte) {
	if len(path) == 0 {
		return [][]byte{message}
	}
	for len(message) > 0 {
		number, kind, tagLength := protowire.ConsumeTag(message)
		if tagLength < 0 || kind == protowire.StartGroupType {
			break
		}
		length := protowire.ConsumeFieldValue(number, kind, message[tagLength:])
		if length < 0 {
			break
		}
		if number == path[0] && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[tagLength:])
			found = append(found, find(content, path[1:]...)...)
		}
		message = message[tagLength+length:]
	}
	return found
}

// text returns the text in a field, which is empty if the message lacks it.
func text(message []byte, number protowire.Number) string {
	return string(slices.Concat(find(message, number)...))
}

// frame and readFrame put a message in gRPC's envelope, uncompressed, and take it out.
func frame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

func readFrame(from io.Reader) ([]byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if header[0] != 0 || length > maxMessage {
		return nil, fmt.Errorf("%w: it is compressed, or over %d bytes", errMalformed, maxMessage)
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(from, message); err != nil {
		// The error is not wrapped, since io.EOF would mean a clean end.
		return nil, fmt.Errorf("the answer was cut short: %s", err.Error())
	}
	return message, nil
}
