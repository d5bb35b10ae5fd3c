/* Makes 2,000 orders and reports the three regions with the most sales. */
#include <stdio.h>
#include <stdlib.h>

enum { ORDERS = 2000, REGIONS = 5 };

struct region {
    const char *name;
    int count, total, cents[ORDERS];
};

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static int by_total(const void *a, const void *b) {
    return ((const struct region *)b)->total - ((const struct region *)a)->total;
}

int main(void) {
    static struct region regions[REGIONS] = {{"north"}, {"south"}, {"east"}, {"west"}, {"centre"}};
    long seed = 1;
    for (int i = 0; i < ORDERS; i++) {
        seed = seed * 48271 % 2147483647;
        struct region *r = &regions[seed % REGIONS];
        r->total += r->cents[r->count++] = seed % 9973;
    }
    qsort(regions, REGIONS, sizeof *regions, by_total);
    for (struct region *r = regions; r < regions + 3; r++) {
        qsort(r->cents, r->count, sizeof *r->cents, ascending);
        printf("%-8s%5d%10d%6d\n", r->name, r->count, r->total, r->cents[r->count / 2]);
    }
    return 0;
}
