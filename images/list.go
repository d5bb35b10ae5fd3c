package images

import (
	"context"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/images/dockerclient"
	"github.com/glovebox/glovebox/profiles"
)

// State is the status of an image relative to its build context.
type State string

const (
	// Missing means that Docker does not have the image.
	Missing State = "missing"
	// Current means that the image matches its build context and parent images.
	Current State = "current"
	// Outdated means that the image's Dockerfile, files or parent images changed after it was built.
	Outdated State = "outdated"
	// External means that glovebox has no Dockerfile for the image.
	External State = "external"
)

// Info describes the image of one profile.
type Info struct {
	Profile string    `json:"profile"`
	Image   string    `json:"image"`
	State   State     `json:"state"`
	ID      string    `json:"id,omitempty"`
	Size    int64     `json:"size_bytes,omitzero"`
	Created time.Time `json:"created,omitzero"`
}

// List returns an Info for each element of profileList, in the same order.
func List(ctx context.Context, profileList []*profiles.Profile) ([]Info, error) {
	recipes, err := loadRecipes(profileList)
	if err != nil {
		return nil, err
	}
	docker, err := dockerclient.NewFromCLI()
	if err != nil {
		return nil, err
	}
	defer docker.Close()
	l := lister{docker: docker, recipes: recipes, infoByRef: map[string]Info{}}
	infos := make([]Info, len(profileList))
	for i, profile := range profileList {
		if infos[i], err = l.describeImage(ctx, trimLatestTag(profile.Image)); err != nil {
			return nil, err
		}
		infos[i].Profile = profile.Name
	}
	return infos, nil
}

// lister caches the Info of each image during one call of List.
type lister struct {
	docker    *dockerclient.Client
	recipes   recipeSet
	infoByRef map[string]Info
}

func (l lister) describeImage(ctx context.Context, ref string) (Info, error) {
	if info, isCached := l.infoByRef[ref]; isCached {
		return info, nil
	}
	if !isDockerRef(ref) {
		return Info{Image: ref, State: External}, nil
	}
	image, err := inspectImage(ctx, l.docker, ref)
	if err != nil {
		return Info{}, err
	}
	info := Info{Image: ref, State: External, ID: image.id, Size: image.sizeBytes, Created: image.createdAt}
	l.infoByRef[ref] = info // Ends the recursion if the image is its own ancestor.
	if !image.exists() {
		info.State = Missing
	} else if l.recipes[ref] != nil {
		info.State, err = l.computeState(ctx, ref, image.recipeDigest)
	}
	l.infoByRef[ref] = info
	return info, err
}

// computeState returns Current if labelDigest matches the recipe of ref and no parent is outdated.
func (l lister) computeState(ctx context.Context, ref, labelDigest string) (State, error) {
	parentRefs, err := listParentImages(l.recipes[ref])
	if err != nil {
		return "", fmt.Errorf("list the parents of image %s: %w", ref, err)
	}
	var parentIDs []string
	for _, parentRef := range parentRefs {
		parent, err := l.describeImage(ctx, parentRef)
		if err != nil || parent.State == Outdated {
			return Outdated, err
		}
		parentIDs = append(parentIDs, parent.ID)
	}
	if digest, err := computeRecipeDigest(l.recipes[ref], parentIDs); err != nil || digest != labelDigest {
		return Outdated, err
	}
	return Current, nil
}
