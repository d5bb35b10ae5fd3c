package storage

import (
	"fmt"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
)

// formatVersion is written in every stored record.
const formatVersion = 1

type envelope[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// EncodeRecord returns the stored form of record, which includes the format version.
func EncodeRecord[T any](record T) ([]byte, error) {
	return jsoncodec.Encode(envelope[T]{Version: formatVersion, Record: record})
}

// DecodeRecord is the inverse of EncodeRecord. It rejects any other format version.
func DecodeRecord[T any](data []byte) (T, error) {
	var stored envelope[T]
	err := jsoncodec.Unmarshal(data, &stored)
	if stored.Version != formatVersion {
		err = fmt.Errorf("stored record has format version %d, but this glovebox supports only version %d",
			stored.Version, formatVersion)
	}
	return stored.Record, err
}
