# The Criterion tests: one program, linked with the library's objects so that it can reach private parts.

UNIT_SOURCES := $(sort $(shell find tests/support tests/runtime tests/io tests/timer -name '*.c' 2>/dev/null))
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/objects/%.o)
UNIT := $(BUILD)/tests/unit

$(UNIT_OBJECTS): WARNINGS += -Wno-conversion

$(UNIT): $(UNIT_OBJECTS) $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcriterion -o $@

.PHONY: test
test: $(UNIT)
	$(UNIT) $(TEST_ARGS)
