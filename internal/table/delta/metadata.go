package delta

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"mergeinsert/internal/table/schema"
)

// The table properties of Delta that callers name.
const (
	PropertyAppendOnly         = "delta.appendOnly"
	PropertyChangeDataFeed     = "delta.enableChangeDataFeed"
	PropertyDeletionVectors    = "delta.enableDeletionVectors"
	PropertyInCommitTimestamps = "delta.enableInCommitTimestamps"
	PropertyCheckpointPolicy   = "delta.checkpointPolicy"
	PropertyMaxColumnID        = "delta.columnMapping.maxColumnId"
)

const (
	propertyMappingMode         = "delta.columnMapping.mode"
	propertyStatsColumns        = "delta.dataSkippingStatsColumns"
	propertyTimestampsSince     = "delta.inCommitTimestampEnablementVersion"
	propertyTimestampsSinceTime = "delta.inCommitTimestampEnablementTimestamp"
	day                         = 24 * time.Hour
)

// Metadata is the metaData action. It keeps the fields that it does not know.
type Metadata struct {
	ID               string
	SchemaString     string
	PartitionColumns []string
	Configuration    map[string]string

	// provider is the format of the data files.
	provider string
	// rest is the other members of the action, as JSON with a comma before each.
	rest string
	// clustering has the physical paths of the clustering columns, which the table's domain metadata names.
	clustering [][]string
}

// NewMetadata returns the metadata of a new table, with a fresh id.
func NewMetadata(columns *schema.Schema, partitionBy []string, configuration map[string]string) Metadata {
	return Metadata{
		ID: uuid.NewString(), SchemaString: SchemaString(columns), PartitionColumns: partitionBy,
		Configuration: configuration,
		rest:          `,"createdTime":` + strconv.FormatInt(time.Now().UnixMilli(), 10),
	}
}

// Enabled reports whether a property is true.
func (m Metadata) Enabled(property string) bool {
	return strings.EqualFold(m.Configuration[property], "true")
}

// WithProperty returns the metadata with one property set.
func (m Metadata) WithProperty(name, text string) Metadata {
	configuration := map[string]string{}
	maps.Copy(configuration, m.Configuration)
	configuration[name] = text
	m.Configuration = configuration
	return m
}

func (m Metadata) number(property string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(m.Configuration[property]), 10, 64); err == nil {
		return n
	}
	return otherwise
}

func (m Metadata) mapping() schema.Mapping {
	switch mode := schema.Mapping(strings.ToLower(m.Configuration[propertyMappingMode])); mode {
	case schema.MappingName, schema.MappingID:
		return mode
	}
	return schema.MappingNone
}

// FileRetention returns for how long the table keeps the files that it has removed.
func (m Metadata) FileRetention() time.Duration {
	return m.interval("delta.deletedFileRetentionDuration", 7*day)
}

func (m Metadata) logRetention() time.Duration {
	return m.interval("delta.logRetentionDuration", 30*day)
}

func (m Metadata) checkpointRetention() time.Duration {
	return m.interval("delta.checkpointRetentionDuration", 2*day)
}

// interval reads a property such as "interval 1 week 2 days". One that cannot be read is endless, so that nothing
// is deleted on a guess.
func (m Metadata) interval(property string, otherwise time.Duration) time.Duration {
	const endless = 100 * 365 * day
	text := strings.ToLower(strings.TrimSpace(m.Configuration[property]))
	words := strings.Fields(strings.TrimPrefix(text, "interval"))
	if len(words) == 0 {
		return otherwise
	}
	units := map[string]time.Duration{
		"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
		"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
	}
	var total float64
	for ; len(words) >= 2; words = words[2:] {
		count, err := strconv.ParseFloat(words[0], 64)
		unit, known := units[strings.TrimSuffix(words[1], "s")]
		if err != nil || !known || count < 0 || math.IsNaN(count) {
			return endless
		}
		total += count * float64(unit)
	}
	if len(words) > 0 || total > float64(endless) {
		return endless
	}
	return time.Duration(total)
}

func (m Metadata) equal(other Metadata) bool {
	return m.SchemaString == other.SchemaString && slices.Equal(m.PartitionColumns, other.PartitionColumns) &&
		maps.Equal(m.Configuration, other.Configuration) && m.clustersLike(other)
}
