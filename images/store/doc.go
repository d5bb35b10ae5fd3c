// Package store keeps images unpacked on disk, so that the native engine needs
// no daemon. It trusts the owner of its directory, and nothing inside an image.
//
// Workers share a store through file locks:
//
//	v1/images/HEX/root   a complete image, under a shared lock while in use
//	v1/staging/HEX       an image being unpacked, under an exclusive lock
//	v1/names/HASH        the image ID that a reference last resolved to
//
// The directory name v1 is the format version.
package store
