import sys

from tests.checker import check

record = check(sys.argv[1])
print(f"{len(record.jobs)} jobs and {len(record.stays)} stays keep the rules; the measures agree.")
