from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = load_breast_cancer(return_X_y=True)
pipeline = Pipeline([("scale", StandardScaler()), ("pca", PCA(5, random_state=0)), ("svc", SVC())])
search = GridSearchCV(pipeline, {"svc__C": [0.1, 1]}, cv=3).fit(X, y)
print(search.best_params_, round(search.best_score_, 3))
