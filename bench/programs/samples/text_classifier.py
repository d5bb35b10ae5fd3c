import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import MultinomialNB

reviews = pd.DataFrame({
    "text": ["great product", "terrible quality", "works great", "broke quickly, terrible", "love it", "awful"],
    "label": [1, 0, 1, 0, 1, 0],
})
features = TfidfVectorizer(stop_words="english").fit_transform(reviews["text"])
model = MultinomialNB().fit(features, reviews["label"])
print(confusion_matrix(reviews["label"], model.predict(features)))
