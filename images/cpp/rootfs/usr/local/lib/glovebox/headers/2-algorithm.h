#include <algorithm>
#include <iostream>
#include <vector>
