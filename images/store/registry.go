//go:build linux

package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/opencontainers/go-digest"
)

// resolveRegistryImage resolves registryRef, which is ref without its "registry:" prefix.
func (s *Store) resolveRegistryImage(
	ctx context.Context, ref, registryRef string, previous refRecord,
) (imageSource, error) {
	parsedRef, err := name.ParseReference(registryRef)
	if err != nil {
		return imageSource{}, fmt.Errorf("parse image reference %q: %w", ref, err)
	}
	if _, isImmutable := parsedRef.(name.Digest); isImmutable && s.hasImage(previous.ID) {
		return newRecordedSource(previous), nil
	}
	descriptor, err := remote.Get(parsedRef, remote.WithContext(ctx), remote.WithPlatform(hostPlatform),
		remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return imageSource{}, classifyRegistryError(ref, err)
	}
	image, err := descriptor.Image()
	if err != nil {
		return imageSource{}, fmt.Errorf("resolve image %q for %s: %w", ref, hostPlatform, err)
	}
	manifest, err := image.Manifest()
	if err != nil {
		return imageSource{}, fmt.Errorf("read the manifest of image %q: %w", ref, err)
	}
	id, err := digest.Parse(manifest.Config.Digest.String())
	if err != nil {
		return imageSource{}, fmt.Errorf("parse the ID of image %q: %w", ref, err)
	}
	listLayers := func() ([]imageLayer, error) { return listRegistryLayers(image, id) }
	return imageSource{id: id, listLayers: listLayers, close: func() {}}, nil
}

func listRegistryLayers(image v1.Image, id digest.Digest) ([]imageLayer, error) {
	rawConfig, err := image.RawConfigFile()
	if err != nil {
		return nil, err
	}
	if actual := digest.FromBytes(rawConfig); actual != id {
		return nil, fmt.Errorf("image configuration has digest %s, expected %s", actual, id)
	}
	blobs, err := image.Layers()
	if err != nil {
		return nil, err
	}
	return newVerifiedLayers(rawConfig, blobs)
}

// classifyRegistryError distinguishes an unavailable registry, for which Get
// falls back to the stored image, from a rejected request, which is final.
func classifyRegistryError(ref string, err error) error {
	response, hasResponse := errors.AsType[*transport.Error](err)
	switch {
	case !hasResponse,
		response.StatusCode >= http.StatusInternalServerError,
		response.StatusCode == http.StatusTooManyRequests:
		return &MissingError{Ref: ref, Cause: err}
	case response.StatusCode == http.StatusNotFound:
		return &MissingError{Ref: ref}
	}
	return fmt.Errorf("registry rejected the request for image %q (credentials come from `docker login`): %w", ref, err)
}
