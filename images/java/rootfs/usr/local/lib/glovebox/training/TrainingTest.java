package glovebox.training;

import static org.junit.jupiter.api.Assertions.*;

import module java.base;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.*;

/** Exercises JUnit, so that the ahead-of-time caches include its classes. */
class TrainingTest {
    @BeforeEach
    void setUp() {}

    @Test
    @DisplayName("assertions")
    void usesAssertions() {
        assertAll(() -> assertArrayEquals(new int[] {1}, new int[] {1}), () -> assertTrue(List.of().isEmpty()));
        assertThrows(AssertionError.class, () -> assertEquals(1, 2));
    }

    @Nested
    class Parameters {
        @ParameterizedTest
        @CsvSource({"1, a"})
        void usesArguments(int number, String text) {
            assertEquals(number, text.length());
        }
    }
}
