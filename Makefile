VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS = linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DURATION ?= 1m
SEED ?= 1
# Property tests draw the same cases on every run; RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags='-s -w -X main.version=$(VERSION)'
WITH_RABBITMQ = .ci/tools go run ./internal/testbed/cmd/rabbitmq
SOAK = go test -count=1 -timeout=0 -v -tags soak ./e2e/soak -duration=$(DURATION) -seed=$(SEED)
# The packages whose tests let HARELANE_TEST_BROKER choose their broker.
EITHER_BROKER = $(sort $(dir $(shell grep -rlE --include='*_test.go' 'testbed\.New(Own)?Broker' .)))

.PHONY: build test tools vet lint cross test-race test-rabbitmq test-peers test-compose test-full \
	soak soak-rabbitmq bench dist

build:
	$(BUILD) -o harelane ./cmd/harelane

# Needs only Go.
test:
	go test ./...

# Installs what the targets below need.
tools:
	.ci/install

vet:
	go vet -tags peers,compose,full,soak ./...

lint:
	.ci/tools golangci-lint run --allow-parallel-runners
	.ci/tools tsc -p broker/internal/manage/ui

cross:
	GOOS=darwin GOARCH=arm64 go build ./...

test-race:
	go test -race ./...

test-rabbitmq:
	HARELANE_TEST_BROKER=rabbitmq $(WITH_RABBITMQ) go test -count=1 -short $(EITHER_BROKER)

test-peers:
	$(WITH_RABBITMQ) .ci/tagged peers

test-compose:
	.ci/docker .ci/tagged compose -p 1

test-full:
	.ci/install --full
	.ci/tools .ci/docker .ci/tagged full -p 1 -v -timeout=1h
	HARELANE_TEST_BROKER=rabbitmq $(WITH_RABBITMQ) go test -count=1 -v ./e2e/jobs -run EveryJobEnds

soak:
	$(SOAK)

soak-rabbitmq:
	HARELANE_TEST_BROKER=rabbitmq $(SOAK)

bench:
	go run ./bench

dist:
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o dist/harelane-$$platform ./cmd/harelane || exit; \
	done
	cd dist && shasum -a 256 harelane-* >SHA256SUMS
