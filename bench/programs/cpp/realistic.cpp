// Makes 2,000 orders and reports the three regions with the most sales.
#include <algorithm>
#include <iomanip>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

using namespace std;

struct Row {
    string region;
    size_t count;
    int total, middle;
};

int main() {
    const char *regions[] = {"north", "south", "east", "west", "centre"};
    map<string, vector<int>> amounts;
    long seed = 1;
    for (int i = 0; i < 2000; i++) {
        seed = seed * 48271 % 2147483647;
        amounts[regions[seed % 5]].push_back(seed % 9973);
    }
    vector<Row> rows;
    for (auto &[region, cents] : amounts) {
        sort(cents.begin(), cents.end());
        rows.push_back({region, cents.size(), accumulate(cents.begin(), cents.end(), 0), cents[cents.size() / 2]});
    }
    sort(rows.begin(), rows.end(), [](const Row &a, const Row &b) { return a.total > b.total; });
    for (int i = 0; i < 3; i++) {
        const Row &row = rows[i];
        cout << left << setw(8) << row.region << right << setw(5) << row.count << setw(10) << row.total << setw(6) << row.middle << '\n';
    }
}
