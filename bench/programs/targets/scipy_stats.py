from scipy import stats

control = [5.1, 4.9, 5.6, 5.8, 6.0, 5.3, 5.2, 4.8]
treatment = [6.2, 5.9, 6.8, 6.1, 6.5, 7.0, 5.8, 6.4]

result = stats.ttest_ind(control, treatment)
print(f"t = {result.statistic:.3f}, p = {result.pvalue:.4f}")
