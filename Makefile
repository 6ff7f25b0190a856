# make          the libraries and examples, in build/
# make test     the tests; TEST_ARGS="--filter 'ring/*'" picks some
# Variables: CC, CFLAGS, LDFLAGS, BUILD, and SANITIZE (such as address,undefined or thread).

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers -Werror
ifdef SANITIZE
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
else
ALLOCATOR := -lmimalloc
endif

SONAME := libweft.so.0
SOURCE_FLAGS := -D_GNU_SOURCE -I. -Iinclude
LIBS := -luring $(ALLOCATOR) -pthread
USER_LIBS := -L$(BUILD) -lweft -Wl,-rpath,$(abspath $(BUILD)) -pthread

SOURCES := $(sort $(shell find runtime io timer -name '*.c' -not -path 'io/tls/*'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/objects/%.o)

.PHONY: all test clean
.DELETE_ON_ERROR:
all: $(BUILD)/libweft.so $(BUILD)/libweft.a

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -fno-semantic-interposition \
	    -fno-plt -MMD -MP -c $< -o $@

$(BUILD)/$(SONAME): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,-Bsymbolic-functions $^ $(LIBS) -o $@

$(BUILD)/libweft.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# One object whose private names are local, so that they cannot clash with a user's.
$(BUILD)/libweft.a: $(OBJECTS)
	$(LD) -r $^ -o $(BUILD)/objects/weft.o
	objcopy --localize-hidden $(BUILD)/objects/weft.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/objects/weft.o

clean:
	rm -rf $(BUILD)

include tests/tests.mk benchmarks/bench.mk
-include $(wildcard examples/examples.mk) $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
