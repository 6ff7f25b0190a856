# What other programs make of Weft: make test-gdb needs gdb, and make test-formats needs promtool.

$(BUILD)/tests/tools/%: tests/tools/%.c tests/tools/tools.h $(BUILD)/libweft.so
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $(USER_LIBS) -o $@

.PHONY: test-gdb test-formats
test-gdb: $(BUILD)/tests/tools/deadlock
	python3 tests/tools/check_gdb.py $<

test-formats: $(BUILD)/tests/tools/formats
	python3 tests/tools/check_formats.py $<
