# The flags, the rule for every object, and libweft.

BUILD ?= build
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
CORES := $(shell nproc)

version_part = $(shell sed -n 's/^.define WEFT_VERSION_$1 //p' include/weft/version.h)
VERSION := $(call version_part,MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)
SONAME := libweft.so.1
LIBRARIES := weft $(if $(wildcard io/tls/tls.mk),weft-tls)

# Warnings are errors with gcc 12 and clang 14, and in CI. A warning that a later compiler has learned must not
# stop a user's build.
WERROR ?= $(if $(filter 12 12.% 14.0.%,$(shell $(CC) -dumpversion)),-Werror)
WARNINGS := -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers $(WERROR)
ifdef SANITIZE
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
# These two sanitizers must see each allocation, so the library then uses the system's allocator.
ifeq ($(findstring address,$(SANITIZE))$(findstring thread,$(SANITIZE)),)
ALLOCATOR := -lmimalloc
endif

SOURCE_FLAGS := -D_GNU_SOURCE -I. -Iinclude
LIBS := -luring $(ALLOCATOR) -pthread
USER_LIBS := -L$(BUILD) -lweft -Wl,-rpath,$(abspath $(BUILD)) -pthread
VERSION_SCRIPT := packaging/weft.map

HEADERS := $(wildcard include/*.h include/weft/*.h)
SOURCES := $(sort $(shell find runtime io timer -name '*.c' -not -path 'io/tls/*'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/objects/%.o)

.PHONY: all clean
all: $(BUILD)/libweft.so $(BUILD)/libweft.a

clean:
	rm -rf $(BUILD)

# Every object depends on this file, which is written again when the compiler or a flag changes.
SETTINGS := $(strip $(CC) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS))
ifneq ($(SETTINGS),$(shell cat $(BUILD)/settings 2>/dev/null))
.PHONY: $(BUILD)/settings
endif
$(BUILD)/settings:
	@mkdir -p $(@D)
	@printf '%s\n' '$(subst ','\'',$(SETTINGS))' >$@

$(BUILD)/objects/%.o: %.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -fno-semantic-interposition \
	    -fno-plt -MMD -MP -c $< -o $@

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)

# $(call link_shared,LIBRARIES): the recipe of a shared library that is named for its soname. It is never
# unloaded, since that would unload mimalloc, which runs when any thread that has used it ends.
link_shared = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) -Wl,--version-script=$(VERSION_SCRIPT) \
    -Wl,-Bsymbolic-functions -Wl,-z,nodelete $(filter %.o,$^) $1 -o $@

# The recipe of a static library: one object whose private names are local, so that they cannot clash with a user's.
define link_static
$(LD) -r $(filter %.o,$^) -o $(BUILD)/objects/$(@F:.a=.o)
$(OBJCOPY) --localize-hidden $(BUILD)/objects/$(@F:.a=.o)
rm -f $@ && $(AR) rcs $@ $(BUILD)/objects/$(@F:.a=.o)
endef

$(BUILD)/$(SONAME): $(OBJECTS) $(VERSION_SCRIPT)
	$(call link_shared,$(LIBS))

$(BUILD)/libweft.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/libweft.a: $(OBJECTS)
	$(link_static)
