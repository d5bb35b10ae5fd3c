import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor


def is_prime(number):
    return number > 1 and all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(sum(pool.map(is_prime, range(2000))))
    with ThreadPoolExecutor(4) as executor:
        print(sum(executor.map(is_prime, range(100))))
